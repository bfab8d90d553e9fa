"""Starting policies, as they run in the environment's own interpreter."""
