"""The gate: `check`, `accept` and their reporters."""
