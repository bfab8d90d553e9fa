"""The checks of a dataset, and how what is wrong with its demos becomes their results."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from anarres_adapters.measuring import Check, Verdict
from anarres_adapters.rollouts.checks import Rule, Severity, Status

STATIC = {
    "readable": Rule("source", "error", "the file opens, and every array can be read"),
    "self_contained": Rule("safety", "error", "no link leads out of the file"),
    "complete": Rule("source", "error", "it has every part of a robomimic dataset"),
    "demos_not_empty": Rule("source", "error", "there are demos, and each has steps"),
    "lengths_agree": Rule("source", "error", "lengths agree with each other, `num_samples` and `total`"),
    "layouts_agree": Rule("source", "error", "all demos have the same keys, shapes and dtypes"),
    "finite_values": Rule("source", "error", "every value is finite"),
    "actions_in_range": Rule("source", "error", "every action lies in [-1, 1]"),
    "demos_distinct": Rule("source", "error", "no demo repeats another"),
    "masks_resolve": Rule("source", "error", "masks name only demos that exist, each once"),
    "masks_disjoint": Rule("measurement", "error", "no demo is in both a training and a validation mask"),
    "requested_present": Rule("source", "error", "the masks and observation keys asked for are there"),
}
SIMULATED = {
    "simulator_version": Rule("infrastructure", "warning", "the simulator's version is the recorded one"),
    "simulator_builds": Rule("infrastructure", "error", "the simulator builds, and restores and steps demos"),
    "oracle_succeeds": Rule("verifier", "error", "replayed demos succeed"),
    "replay_follows": Rule("measurement", "warning", "replays pass through the recorded states"),
    "noop_fails": Rule("verifier", "error", "doing nothing does not solve it"),
}
RULES = STATIC | SIMULATED
_UNPLAYABLE = (
    "readable",
    "self_contained",
    "demos_not_empty",
    "lengths_agree",
    "layouts_agree",
    "finite_values",
)
_NAMED = 4
_MISLEADING = ("demos_distinct", "masks_disjoint", "noop_fails", "oracle_succeeds")


class Problem(NamedTuple):
    check_id: str
    text: str
    demo: str | None = None
    severity: Severity | None = None
    """Where it is not that of the check."""

    @property
    def is_error(self) -> bool:
        return (self.severity or RULES[self.check_id].severity) == "error"


def result(check_id: str, status: Status, summary: str = "", severity: Severity | None = None) -> Check:
    category, usual, passed = RULES[check_id]
    return Check(
        check_id=check_id,
        category=category,
        status=status,
        severity=severity or usual,
        summary=summary or passed,
    )


def not_run(check_ids: Iterable[str], why: str, severity: Severity = "warning") -> dict[str, Check]:
    return {check_id: result(check_id, "unknown", f"not run: {why}", severity) for check_id in check_ids}


def failures(problems: Iterable[Problem]) -> dict[str, Check]:
    """A result for each check that has problems, naming the first few."""
    by_check: dict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        by_check[problem.check_id].append(problem)
    results = {}
    for check_id, found in by_check.items():
        found.sort(key=lambda problem: not problem.is_error)
        named = "; ".join(f"{each.demo}: {each.text}" if each.demo else each.text for each in found[:_NAMED])
        more = f"; and {len(found) - _NAMED:,} more" if len(found) > _NAMED else ""
        results[check_id] = result(
            check_id, "fail", named + more, "error" if found[0].is_error else "warning"
        )
    return results


def unplayable(problems: Iterable[Problem]) -> set[str | None]:
    """The demos that are not to be handed to the simulator."""
    return {problem.demo for problem in problems if problem.check_id in _UNPLAYABLE}


def verdicts(names: Sequence[str], problems: Iterable[Problem]) -> list[Verdict]:
    errors: dict[str | None, list[Problem]] = defaultdict(list)
    for problem in problems:
        if problem.is_error:
            errors[problem.demo].append(problem)
    return [_verdict(name, errors) for name in names]


def _verdict(name: str, errors: Mapping[str | None, list[Problem]]) -> Verdict:
    if name not in errors:
        return {"task_id": name, "status": "sound", "reason": "checks_passed", "detail": ""}
    reason = errors[name][0].check_id
    return {
        "task_id": name,
        "status": "quarantine" if reason in _MISLEADING else "repair",
        "reason": reason,
        "detail": "\n".join(problem.text for problem in errors[name]),
    }
