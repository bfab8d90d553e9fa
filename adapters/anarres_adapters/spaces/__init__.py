"""Spaces: one model of a space, sampling, fitting actions, and export to RLMesh's form."""
