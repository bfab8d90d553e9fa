"""Adapters gather plain facts from native sources; the core decides what they mean."""
