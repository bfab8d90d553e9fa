"""Gathering facts from live objects, in the environment's own interpreter."""
