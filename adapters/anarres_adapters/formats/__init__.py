"""The built-in formats, a folder each."""
