"""Plumbing that every folder uses: files, JSON, validation, terminal text and threads."""
