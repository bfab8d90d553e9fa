"""The assets and checks of some steps, as Dagster is told of them."""

from collections.abc import Sequence

import dagster as dg

from anarres.pipeline.results import Results
from anarres.pipeline.step import Kind, Step
from anarres.pipeline.verdicts import ungated
from dagster_anarres.keys import CHECKS, asset_key, group, is_asset

_DESCRIPTIONS: dict[Kind, str] = {
    "manifest": "What the environment is, and its pin.",
    "qualification": "Whether the source is sound.",
    "measurement": "The attempts of one policy under one contract.",
    "record": "The measurement's coordinates, under a digest.",
    "comparison": "The panel's records, side by side.",
}


def asset_specs(look: Results, steps: Sequence[Step]) -> list[dg.AssetSpec]:
    """An asset's code version is that of the result which the store has for the files as they are now.

    A materialisation is stamped with its own result's, so Dagster calls exactly the stale assets unsynced.
    Data versions alone would reach no further than an asset's children.
    """
    return [
        dg.AssetSpec(
            asset_key(step),
            deps=[asset_key(parent) for parent in look.layout.parents(step)],
            description=_description(look, step),
            group_name=group(step),
            code_version=look[step].version,
            tags={"anarres/kind": step.kind},
            skippable=True,
        )
        for step in filter(is_asset, steps)
    ]


def _description(look: Results, step: Step) -> str:
    drift = Step("drift", step.owner)
    cause = step.kind == "manifest" and ungated(drift, look[drift])
    return f"Not gated: {cause}." if cause else _DESCRIPTIONS[step.kind]


def check_specs(steps: Sequence[Step]) -> list[dg.AssetCheckSpec]:
    return [
        dg.AssetCheckSpec(check.name, asset=asset_key(step), description=check.description)
        for step in steps
        if (check := CHECKS.get(step.kind))
    ]
