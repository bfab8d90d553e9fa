"""Drift in a Gymnasium id. By convention an id never changes its meaning, so a change is a new version."""

from anarres_adapters.drift import env

DRIFT = env.DRIFT._replace(advice=env.next_version)
