"""Drift in a branch or variant of an RLMesh factory."""

from anarres_adapters.drift import env

_ADVICE = "If others use it, offer the change as a new branch or variant and leave this one as it was."

DRIFT = env.DRIFT._replace(advice=lambda changed, taken: _ADVICE)
