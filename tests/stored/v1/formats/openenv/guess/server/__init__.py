"""The server of the guessing game."""
