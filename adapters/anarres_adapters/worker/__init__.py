"""The process that runs users' code, in their interpreter, on the standard library alone."""
