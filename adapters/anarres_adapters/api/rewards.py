"""What is known of an environment's rewards apart from a probe's own attempts."""

import math
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict


class RewardRange(TypedDict):
    """Each is the least and the greatest value, or empty if none is known."""

    steps: list[float]
    """Of the reward for one step."""
    returns: list[float]
    """Of the return of a whole episode."""


class Survey(TypedDict):
    """Episodes of random actions, on seeds that no task has."""

    rewards: RewardRange
    returns: list[float]


def reward_range(steps: Iterable[float] = (), returns: Iterable[float] = ()) -> RewardRange:
    return {"steps": _extremes(steps), "returns": _extremes(returns)}


def union(ranges: Iterable[RewardRange | None]) -> RewardRange:
    known = list(filter(None, ranges))
    return reward_range(
        (value for each in known for value in each["steps"]),
        (value for each in known for value in each["returns"]),
    )


def of_episode(rewards: Sequence[float], has_ended: bool) -> RewardRange:
    return reward_range(rewards, [sum(rewards, 0.0)] if has_ended else ())


def of_attempts(outcomes: Iterable[Any]) -> RewardRange:
    """From outcomes, or rows of the attempts table."""
    valid = [each for each in outcomes if each["reward"] is not None]
    steps = (each.get(key) for each in valid for key in ("least_step_reward", "greatest_step_reward"))
    return reward_range(
        (value for value in steps if value is not None),
        (each["reward"] for each in valid if each["ending"] != "capped"),
    )


def _extremes(values: Iterable[float]) -> list[float]:
    # A bound such as the largest float32 stands for "none".
    finite = [value + 0.0 for value in values if math.isfinite(value) and abs(value) < 1e30]
    return [min(finite), max(finite)] if finite else []
