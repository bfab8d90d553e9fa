"""The pipeline as Dagster assets."""
