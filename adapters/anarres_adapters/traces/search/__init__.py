"""Searching for the seeds and actions of a trace."""
