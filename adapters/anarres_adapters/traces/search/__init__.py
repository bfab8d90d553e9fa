"""The search for the seeds and actions of a trace."""
