"""Gymnasium: ids that a module registers, or an EnvSpec file."""
