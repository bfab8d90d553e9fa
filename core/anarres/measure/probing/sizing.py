"""How many tasks a probe draws when `--tasks` is not given, and what it knows of rewards beforehand.

The count follows from a survey and a pilot, and neither is part of the measurement. Stopping once the
measured attempts themselves looked settled would bias every figure.
"""

import json
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from anarres.common import files
from anarres.errors import AnarresError
from anarres.repo.tree import LOCK
from anarres.runner.session import Session
from anarres_adapters.api import rewards
from anarres_adapters.api.measuring import Row
from anarres_adapters.api.rewards import RewardRange, Survey
from anarres_adapters.traces.episode import ABSENT, unpack

MAX_GROWTH = 16
MAX_STEPS = 500_000
_EFFECTIVE_TASKS = 10
"""Tasks that should carry the variance, for the mean and its interval to be steady."""


def needs_pilot(survey: Survey, known: RewardRange, attempts: int) -> bool:
    """Whether one step's reward can outweigh the usual spread of returns, or a few episodes carry it."""
    returns, steps = survey["returns"], known["steps"]
    if not returns or not steps:
        return False
    jump = steps[1] - steps[0]
    return jump * jump > _moments(returns)[0] or _needed(returns) > attempts


def task_count(survey: Survey, pilot: Sequence[Row], tasks: int) -> int:
    """`tasks`, doubled until enough of them carry the variance. `pilot` is a table of attempts."""
    by_task = defaultdict(list)
    for row in pilot:
        if row["reward"] is not None:
            by_task[row["task_id"]].append(row["reward"])
    means = [_mean(rewards) for rewards in by_task.values()]
    if not means:
        return tasks
    needed = _needed(means)
    rare_in_survey = _needed(survey["returns"]) > len(pilot)
    if rare_in_survey and _width(survey["returns"]) > 2 * _width([r for rs in by_task.values() for r in rs]):
        needed = MAX_GROWTH * tasks  # the pilot missed what the survey met
    steps, growth = sum(row["cost"] or 0 for row in pilot), 1
    while growth * tasks < needed and 2 * growth <= MAX_GROWTH and 2 * growth * steps <= MAX_STEPS:
        growth *= 2
    return growth * tasks


def _needed(values: Sequence[float]) -> float:
    """Of n values with the kurtosis k, about n / k carry the variance."""
    return _EFFECTIVE_TASKS * _moments(values)[1]


def _moments(values: Sequence[float]) -> tuple[float, float]:
    """The variance and the kurtosis; both 0 for values that agree."""
    mean, width = _mean(values), _width(values)
    if not width > 1e-9 * abs(mean):
        return 0.0, 0.0
    squares = [(value - mean) / width * ((value - mean) / width) for value in values]
    second = _mean(squares)
    return second * width * width, _mean([square * square for square in squares]) / (second * second)


def _mean(values: Sequence[float]) -> float:
    return math.fsum(value / len(values) for value in values)


def _width(values: Sequence[float]) -> float:
    return max(values) - min(values)


def traced_rewards(session: Session) -> dict[str, RewardRange]:
    """By entry, from the lock file at the source's pin. One that cannot be read is for `check` to report."""
    folder = session.subject.folder
    if (export := session.subject.export) and Path(folder).is_relative_to(export[0]):
        folder = export[1] + folder[len(export[0]) :]
    with suppress(AnarresError, OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        entries = json.loads(files.read_text(Path(folder, LOCK), files.MAX_SNAPSHOT))["entries"]
        found = {name: rewards.union(_episodes(entry)) for name, entry in entries.items()}
        return {name: known for name, known in found.items() if known["steps"]}
    return {}


def _episodes(entry: dict[str, Any]) -> Iterator[RewardRange]:
    for episode in entry.get("trace", {}).get("episodes", ()):
        with suppress(ValueError):  # a reward that is not one number
            paid = [float(word) for word in unpack(episode.get("reward", "")) if word != ABSENT]
            yield rewards.of_episode(paid, episode["ending"].startswith(("terminated", "truncated")))
