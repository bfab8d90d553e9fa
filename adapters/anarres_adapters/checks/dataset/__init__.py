"""The checks and the probe of any `Dataset`."""
