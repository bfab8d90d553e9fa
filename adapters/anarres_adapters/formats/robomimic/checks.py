"""The checks of a dataset, and how what is wrong with its demos becomes their results."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from anarres_adapters.api.measuring import Check, Verdict
from anarres_adapters.checks.table import Rule, Rules, Severity, first_few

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
RULES = Rules(STATIC | SIMULATED)
result, not_run = RULES.result, RULES.not_run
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


def failures(problems: Iterable[Problem]) -> dict[str, Check]:
    """A result for each check that has problems, naming the first few."""
    by_check: dict[str, list[Problem]] = defaultdict(list)
    for problem in problems:
        by_check[problem.check_id].append(problem)
    results = {}
    for check_id, found in by_check.items():
        found.sort(key=lambda problem: not problem.is_error)
        summary = first_few(
            [f"{each.demo}: {each.text}" if each.demo else each.text for each in found], _NAMED
        )
        results[check_id] = result(check_id, "fail", summary, severity=found[0].severity)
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
