"""A project: manifests, settings, discovery and revisions."""
