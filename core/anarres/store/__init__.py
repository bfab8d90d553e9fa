"""The content-addressed store that serves the gate and the pipeline."""
