"""The checks and the probe of a `TaskSet`."""
