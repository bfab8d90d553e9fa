"""The checks for each shape, and the fold from their problems to verdicts."""
