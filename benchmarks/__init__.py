"""Our speed beside that of the best peer, measured side by side."""
