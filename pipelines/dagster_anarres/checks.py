"""A step's result as the verdict of its asset check."""

from typing import NamedTuple

import dagster as dg

from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from anarres.pipeline.verdicts import objection, ungated, warning
from dagster_anarres.metadata import Metadata, from_root, missing

_NOT_CHECKED = "It has changed since it was last checked. Execute this check, or run `anarres check`."


class Verdict(NamedTuple):
    passed: bool
    severity: dg.AssetCheckSeverity
    metadata: Metadata


def verdict(results: Results, step: Step) -> Verdict:
    """An error keeps an environment out of its panels, or leaves a panel short; a warning does neither.

    Causes go in the metadata, since Dagster would read a description as Markdown.
    """
    result = results[step]
    if result.state == "stale":
        return Verdict(False, dg.AssetCheckSeverity.WARN, {"cause": _NOT_CHECKED})
    if cause := objection(step, result):
        return Verdict(False, dg.AssetCheckSeverity.ERROR, {"cause": from_root(results, cause)})
    if step.kind == "comparison" and result.value["missing"]:
        return Verdict(False, dg.AssetCheckSeverity.ERROR, missing(results, step))
    if cause := warning(step, result) or ungated(step, result):
        return Verdict(False, dg.AssetCheckSeverity.WARN, {"cause": from_root(results, cause)})
    remark = result.value["remark"] if step.kind == "pin" else None
    return Verdict(True, dg.AssetCheckSeverity.ERROR, {"remark": remark} if remark else {})
