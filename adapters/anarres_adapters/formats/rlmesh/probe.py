"""Probing a factory."""

from functools import partial

from anarres_adapters.formats.rlmesh.qualify import open_variants
from anarres_adapters.rollout import probing

COST_UNIT = probing.COST_UNIT
QUALIFIED_WITH = probing.QUALIFIED_WITH
add_arguments = probing.add_arguments
refuse = probing.refuse
plan = partial(probing.plan, open_variants)
attempt = partial(probing.attempt, open_variants)
