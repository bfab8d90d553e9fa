"""Measuring: `qualify`, `probe`, statistics and records."""
