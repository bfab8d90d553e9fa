"""Spaces: reading one, sampling from it, and exporting it in RLMesh's form."""
