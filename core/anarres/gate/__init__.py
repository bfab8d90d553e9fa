"""The gate: envelopes, snapshots, drift, `check` and `accept`."""
