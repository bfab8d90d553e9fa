"""The `task_outcomes` attribute: the spread of rewards by task, small enough to live in a record.

It reads `TASKS;LOW,MEAN,HIGH;LOW,MEAN,HIGH...`, by rising mean.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

MAX_TASKS = 64


class RewardSpread(NamedTuple):
    low: float
    mean: float
    high: float


def pack_outcomes(count: int, at_rank: Callable[[int], RewardSpread]) -> str:
    """Of more than `MAX_TASKS` tasks it keeps those at even ranks, the lowest and highest among them."""
    kept = min(count, MAX_TASKS)
    ranks = [index * (count - 1) // max(kept - 1, 1) for index in range(kept)]
    return ";".join([str(count), *(",".join(f"{value:.5g}" for value in at_rank(rank)) for rank in ranks)])


def unpack_outcomes(text: str) -> tuple[int, list[RewardSpread]] | None:
    """None for text of another form, since any producer may have an attribute of this name."""
    count, *tasks = text.split(";")
    try:
        found = int(count), [RewardSpread(*map(float, task.split(","))) for task in tasks[:MAX_TASKS]]
    except (TypeError, ValueError):
        return None
    return found if tasks and all(math.isfinite(value) for task in found[1] for value in task) else None
