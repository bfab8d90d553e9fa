"""The checks of an environment that is played with `reset` and `step`."""
