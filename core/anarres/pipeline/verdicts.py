"""What a step's value holds against its environment or panel, in words."""

from collections.abc import Iterable, Mapping
from typing import Any

from anarres.gate.finding import SEVERITIES
from anarres.measure.qualification import is_failure, waiver
from anarres.pipeline.step import Result, Step


def objection(step: Step, result: Result) -> str | None:
    """Why what follows this step cannot use it, or None if it can."""
    if result.value is None and step.kind != "drift":
        return result.reason or None
    if step.kind == "qualification" and not result.value["ready"]:
        failures = list(filter(is_failure, result.value["qualification_checks"]))
        # Without its own id, so that environments with one fault share one line.
        return f"it does not qualify. {causes(failures)} {waiver('ID', failures)}".rstrip()
    if step.kind == "record" and not result.value.get("ready", True):
        checks = result.value["qualification_checks"]
        unmet = (check for check in checks if check["severity"] == "error" and check["status"] != "pass")
        return f"its record is not ready. {causes(unmet)}"
    if step.kind == "comparison":
        comparison = result.value["comparison"]
        if comparison is None:
            return "no environment has a record to compare."
        if not comparison["compatible"]:
            return f"its records cannot be compared. {' '.join(comparison['issues'])}"
    return None


def warning(step: Step, result: Result) -> str | None:
    """What is amiss and stands in no step's way: measurements follow the pin, not the working tree."""
    if step.kind == "pin" and result.value is not None and result.value["has_left"]:
        return str(result.value["remark"])
    if step.kind == "drift" and result.value is None:
        return result.reason or None
    if step.kind == "drift" and (findings := result.value["findings"]):
        severity, _, message = min(findings, key=lambda finding: SEVERITIES.index(finding[0]))
        more = f" and {len(findings) - 1:,} more" if len(findings) > 1 else ""
        worst = f"{severity}: {message.rstrip('.')}"
        verdict = "could not be compared with" if severity == "error" else "has drifted from"
        return f"it {verdict} its snapshot ({worst}{more}). See `anarres check`."
    return result.remark


def has_failed(step: Step, result: Result) -> bool:
    """Outright or, for a measurement, in some of its attempts."""
    checks = (
        result.value.get("qualification_checks", ()) if step.kind == "measurement" and result.value else ()
    )
    unmet = [check["check_id"] for check in checks if check["status"] == "fail"]
    return result.state == "failed" or "attempts_valid" in unmet


def is_unverified(step: Step, result: Result) -> bool:
    """Whether this is a pin in words that say nothing of the source's content."""
    return bool(
        step.kind == "pin" and result.value and result.value["remark"] and not result.value["has_left"]
    )


def ungated(step: Step, result: Result) -> str | None:
    """For a drift check that has nothing to go by, why."""
    return result.value["ungated"] if step.kind == "drift" and result.value else None


def tasks_needing_action(document: dict[str, Any]) -> list[dict[str, Any]]:
    """Of a qualification or an environment record."""
    statuses = ("repair", "quarantine", "not_tried")
    tasks = (task for task in document.get("tasks", ()) if task["status"] in statuses)
    return [{"reason": "", **task} for task in tasks]


def causes(checks: Iterable[Mapping[str, Any]]) -> str:
    return " ".join(f"`{check['check_id']}`: {check['summary'].rstrip('.')}." for check in checks)
