"""Keeping the values of variables and of git-ignored files out of all that is stored or shown."""
