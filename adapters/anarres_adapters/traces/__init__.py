"""Behaviour traces: a few short seeded episodes, recorded so that they can be replayed and compared."""
