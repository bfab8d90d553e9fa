"""Panels: which steps they take, which of those are stale and why, and their stored results."""
