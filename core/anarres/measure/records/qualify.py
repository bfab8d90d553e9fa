"""Qualifying a measurement: whether it is sound, and the status of each group or check."""

import shlex
from collections import Counter
from pathlib import Path
from typing import Any

from anarres.common.files import shown
from anarres.common.terminal import inert, table
from anarres.common.wording import counted, one_line
from anarres.measure.records.environment import group_statuses, status_counts
from anarres.measure.records.kinds import read_document
from anarres.measure.records.measure import read_probe, read_profile_input

_PROFILE_KEYS = (
    "environment_id",
    "domain",
    "ready",
    "qualification_summary",
    "qualification_checks",
    "input_digest",
)
_SHOWN_GROUPS = 40


def qualify_measurement(path: Path) -> dict[str, Any]:
    """The report that `qualify --json` prints."""
    document = read_document(path)
    if document.kind == "profile input":
        profile = read_profile_input(document)
        return {key: profile[key] for key in _PROFILE_KEYS}
    probe = read_probe(document)
    return {
        "environment_id": probe.identity["environment_id"],
        "policy_id": probe.identity["policy_id"],
        "status_counts": status_counts(probe),
        "groups": group_statuses(probe),
        "input_digest": probe.input_digest,
    }


def passed(report: dict[str, Any]) -> bool:
    """False if an error-level check did not pass. A group to repair is a result, not a failure."""
    return bool(report.get("ready", True))


def render(report: dict[str, Any], path: Path) -> str:
    """Inert text that ends with the next command."""
    if "groups" in report:
        body = _groups(report)
        sound = bool({"admitted", "reserve"} & report["status_counts"].keys())
    else:
        body, sound = _checks(report), report["ready"]
    measure = f"anarres measure {shlex.quote(shown(path))} -o record.json"
    return inert(
        f"{body}\n\n" + (f"Next: {measure}" if sound else "Put that right, then run `anarres probe` again.")
    )


def _groups(report: dict[str, Any]) -> str:
    heading = one_line(
        f"{report['environment_id']} under {report['policy_id']}: {counted(report['status_counts'])}"
    )
    groups = report["groups"]
    if len(groups) <= _SHOWN_GROUPS:
        tasks = [(one_line(group["task_id"]), group["status"], group["reason"]) for group in groups]
        return f"{heading}\n\n{table(['task', 'status', 'reason'], tasks)}"
    reasons = Counter((group["status"], group["reason"]) for group in groups)
    rows = [(*cause, f"{count:,}") for cause, count in sorted(reasons.items())]
    return f"{heading}\n\n{table(['status', 'reason', 'tasks'], rows)}\n\nWith --json, every task is listed."


def _checks(report: dict[str, Any]) -> str:
    keys = ("check_id", "status", "severity", "summary")
    rows = ([check[key] for key in keys] for check in report["qualification_checks"])
    state = "ready" if report["ready"] else "not ready"
    return f"{one_line(report['environment_id'])}: {state}\n\n{table(keys, rows)}"
