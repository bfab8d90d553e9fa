"""The `anarres` command."""
