"""What a reader must know so as not to misread a comparison."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from anarres.common.wording import listed, number, percent
from anarres.compare.candidate import RHO, Candidate
from anarres.compare.wording import early_end_remarks
from anarres.measure.early_ends import EARLY_ENDS, early_ends
from anarres.measure.task_outcomes import unpack_outcomes

_SIGNALS = ("signal_density", RHO)
_FEW_TASKS = 16


def facts(candidate: Candidate) -> dict[str, Any]:
    """How a candidate was sampled, as far as its record says. Any producer may use these attribute names."""
    attributes = candidate.attributes
    starts = attributes.get("distinct_starts")
    tasks, outcomes = unpack_outcomes(str(attributes.get("task_outcomes"))) or (None, [])
    return {
        "tasks": tasks if candidate.is_profile else len(candidate.record["groups"]),
        "distinct_starts": starts if type(starts) is int else None,
        "capped_share": None,
        **{key: 0.0 for key in EARLY_ENDS if attributes.get(key) == 0},
        **early_ends(attributes),
        "task_outcomes": [list(outcome) for outcome in outcomes],
    }


def notes(candidates: list[Candidate]) -> list[str]:
    concerned = defaultdict(list)
    for candidate in candidates:
        for remark in _remarks(candidate):
            concerned[remark].append(candidate.id)
    found = [f"{listed(ids)}: {remark}" for remark, ids in concerned.items()]
    if any(name in candidate.coordinates() for candidate in candidates for name in _SIGNALS):
        found.append(
            "Signal density depends on the reward's scale: ten times the reward is ten times the signal. "
            "Compare it only between environments whose rewards mean the same."
        )
    return [*found, "This comparison names no winner: it shows one policy's start, not what training gains."]


def _remarks(candidate: Candidate) -> Iterator[str]:
    known, coordinates = facts(candidate), candidate.coordinates()
    tasks, starts = known["tasks"], known["distinct_starts"]
    if any(coordinates[name]["value"] == 0 for name in _SIGNALS if name in coordinates):
        yield f"the signal is zero, because {_why_no_signal(candidate, known['task_outcomes'])}"
    if tasks and starts and 2 * starts <= tasks:
        yield (
            f"{tasks:,} tasks have only {starts:,} distinct start{'s' * (starts > 1)}, "
            "so coverage reflects chance within episodes more than a variety of tasks."
        )
    yield from early_end_remarks(known)
    if invalid := coordinates.get("invalid_share", {}).get("value"):
        yield f"{percent(invalid)} of attempts were invalid. They are left out, not counted as a reward of 0."
    if known["task_outcomes"] and tasks < _FEW_TASKS:
        yield f"with fewer than {_FEW_TASKS} tasks the intervals are rough. Raise --tasks."
    for check in candidate.record.get("qualification_checks", ()):
        if (
            check["severity"] == "warning"
            and check["status"] == "fail"
            and check["check_id"] not in (end.check_id for end in EARLY_ENDS.values())
        ):
            yield f"warning from `{check['check_id']}`. {check['summary']}"


def _why_no_signal(candidate: Candidate, outcomes: list[list[float]]) -> str:
    rewards = {reward for outcome in outcomes for reward in outcome}
    if len(rewards) == 1:
        return (
            f"every attempt got the same reward, {number(rewards.pop())}. The tasks are too hard or too easy "
            "for this policy, which says nothing about another policy."
        )
    if rewards and all(low == high for low, _, high in outcomes):
        return (
            "rewards differ between tasks but never between the attempts at one task. "
            "A deterministic policy does that; probe with one that samples."
        )
    if candidate.record.get("status_counts", {}).get("admitted"):
        return "the groups whose rewards differ have no advantage mass admitted to the loss."
    return "no measured attempt did better or worse than the others at its task."
