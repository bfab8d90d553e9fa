"""The GitHub Action, run as `python -m anarres_hooks.action` with its inputs in the environment."""
