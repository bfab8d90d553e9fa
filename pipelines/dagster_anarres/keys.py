"""Which asset, and which check, stands for each step."""

from typing import NamedTuple

import dagster as dg

from anarres.pipeline.step import Kind, Step

PREFIX = "anarres"


class Check(NamedTuple):
    name: str
    on: Kind
    description: str


CHECKS: dict[Kind, Check] = {
    "pin": Check("pinned", "manifest", "The manifest is valid, and the source is what its revision names."),
    "drift": Check("no_drift", "manifest", "The working tree agrees with its snapshot."),
    "qualification": Check("qualified", "qualification", "No error-level check fails."),
    "record": Check("ready", "record", "The probe ran, and its record may be compared."),
    "comparison": Check("complete", "comparison", "Every environment is there, and all can be compared."),
}


def is_asset(step: Step) -> bool:
    return step.kind not in ("pin", "drift")


def asset_step(step: Step) -> Step:
    """The step itself or, for one that is only a check, the step that it checks."""
    return step if is_asset(step) else step._replace(kind=CHECKS[step.kind].on)


def asset_key(step: Step) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, *asset_step(step).name.split("/")])


def group(step: Step) -> str:
    return f"{'panel_' if step.kind == 'comparison' else ''}{step.owner}".replace("-", "_")


def check_key(step: Step) -> dg.AssetCheckKey | None:
    return dg.AssetCheckKey(asset_key(step), CHECKS[step.kind].name) if step.kind in CHECKS else None
