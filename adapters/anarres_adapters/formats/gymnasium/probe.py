"""Probing a Gymnasium source."""

from functools import partial

from anarres_adapters.formats.gymnasium.qualify import open_variants
from anarres_adapters.rollout import probing

COST_UNIT = probing.COST_UNIT
QUALIFIED_WITH = probing.QUALIFIED_WITH
add_arguments = probing.add_arguments
refuse = probing.refuse
plan = partial(probing.plan, open_variants)
attempt = partial(probing.attempt, open_variants)
