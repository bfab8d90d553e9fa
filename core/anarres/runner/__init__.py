"""Running users' code: interpreters, calls to workers, and the registry of formats."""
