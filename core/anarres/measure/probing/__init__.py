"""Probes: a plan, its shards, and the measurement that they add up to."""
