"""Panels: the stages that they need, which of those are stale and why, and their stored results."""
