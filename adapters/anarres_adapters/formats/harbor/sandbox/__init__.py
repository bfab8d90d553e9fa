"""A Harbor environment for machines without a container engine."""
