"""A step's result as the verdict of its asset check."""

from typing import NamedTuple

import dagster as dg

from anarres.panels.step import Result, Step
from anarres.panels.verdicts import objection, warning
from dagster_anarres.metadata import Metadata, table


class Verdict(NamedTuple):
    passed: bool
    severity: dg.AssetCheckSeverity
    metadata: Metadata


def verdict(step: Step, result: Result) -> Verdict:
    """An error keeps an environment out of its panels, or leaves a panel short; a warning does neither.

    Causes go in the metadata, since Dagster would read a description as Markdown.
    """
    if step.kind != "drift" and (cause := objection(step, result)):
        return Verdict(False, dg.AssetCheckSeverity.ERROR, {"cause": cause})
    if step.kind == "comparison" and (missing := result.value["missing"]):
        return Verdict(
            False, dg.AssetCheckSeverity.ERROR, table("missing", missing, "environment_id", "reason")
        )
    if cause := warning(step, result):
        return Verdict(False, dg.AssetCheckSeverity.WARN, {"cause": cause})
    remark = result.value.get("remark") if step.kind in ("pin", "drift") else None
    return Verdict(True, dg.AssetCheckSeverity.ERROR, {"remark": remark} if remark else {})
