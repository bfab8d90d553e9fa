"""Drift: what differs between two snapshots, how much it matters, and how to say it."""
