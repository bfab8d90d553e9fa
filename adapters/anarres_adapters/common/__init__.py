"""Small helpers that run in any interpreter."""
