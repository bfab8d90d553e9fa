"""How often the intervals of a probe hold the truth when a rare large reward carries the mean.

The episodes are simulated. What is known of the rewards, the count of tasks and the intervals come from the
probe's own code.
"""

import functools
import itertools
import sys
from collections import Counter
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from anarres.measure import statistics
from anarres.measure.probing import sizing
from anarres_adapters.api import rewards
from anarres_adapters.rollout import survey

RUNS = 200
GROUP_SIZE, DEFAULT_TASKS, STEPS = 4, 64, 10
RATES = (1 / 50, 1 / 200, 1 / 1000)
NAMES = ("mean_return", "signal_density", "effective_coverage")


class World(NamedTuple):
    prize: float
    rate: float
    noise: float
    """The deviation of an ordinary return."""
    by_task: bool
    """Whether the task decides on the prize, and not the attempt."""

    def play(self, random: Any, tasks: int, size: int) -> dict[str, Any]:
        """Columns of attempts, each of `STEPS` steps."""
        paid = random.normal(1, self.noise / STEPS**0.5, (tasks, size, STEPS)) * bool(self.noise)
        paid[..., -1] += self.prize * (random.random((tasks, 1 if self.by_task else size)) < self.rate)
        task_ids, samples = np.indices((tasks, size)).reshape(2, -1)
        return {
            "task_id": task_ids.astype(str),
            "sample_index": samples,
            "reward": paid.sum(2).ravel(),
            "cost": np.full(tasks * size, float(STEPS)),
            "infrastructure_valid": np.ones(tasks * size, bool),
            "least_step_reward": paid.min(2).ravel(),
            "greatest_step_reward": paid.max(2).ravel(),
        }


def _met(played: dict[str, Any]) -> rewards.RewardRange:
    steps = played["least_step_reward"].min(), played["greatest_step_reward"].max()
    return rewards.reward_range(steps, (played["reward"].min(), played["reward"].max()))


def _coordinates(played: dict[str, Any], known: rewards.RewardRange | None) -> dict[str, Any]:
    found = statistics.coordinates(pa.table(played), reward_unit="", cost_unit="", known=known)
    return {each["name"]: each for each in found}


def probe(world: World, random: Any, tasks: int | None, knowledge: str) -> dict[str, Any]:
    """`knowledge` is `declared`, `surveyed`, or `unused` for intervals from the attempts alone."""
    count = tasks or DEFAULT_TASKS
    if knowledge == "unused":
        return _coordinates(world.play(random, count, GROUP_SIZE), None)
    episodes = min(survey.EPISODES_PER_ATTEMPT * count * GROUP_SIZE, survey.STEPS // STEPS)
    played = world.play(random, episodes, 1)
    surveyed: rewards.Survey = {"rewards": _met(played), "returns": played["reward"].tolist()}
    known = rewards.union([_met(played), rewards.reward_range([world.prize] * (knowledge == "declared"))])
    if tasks is None and sizing.needs_pilot(surveyed, known, count * GROUP_SIZE):
        pilot = world.play(random, count, GROUP_SIZE)
        count = sizing.task_count(surveyed, pa.table(pilot).to_pylist(), count)
        known = rewards.union([known, _met(pilot)])
    return _coordinates(world.play(random, count, GROUP_SIZE), known)


@functools.cache
def _truths(world: World) -> dict[str, float]:
    """The mean return exactly, and the rest from a sample with hundreds of prizes."""
    large = _coordinates(world.play(np.random.default_rng(1), int(400 / world.rate), GROUP_SIZE), None)
    mean = world.prize * world.rate + STEPS * bool(world.noise)
    return {name: each["value"] for name, each in large.items()} | {"mean_return": mean}


def simulate(world: World, tasks: int | None, knowledge: str, runs: int = RUNS) -> dict[str, float]:
    """By coordinate, the share of runs whose interval held the truth, and the share that gave none."""
    random = np.random.default_rng([world.prize > 0, int(world.noise), world.by_task, tasks or 0])
    truths = _truths(world)
    totals: Counter[str] = Counter()
    error = drawn = 0.0
    for _ in range(runs):
        found = probe(world, random, tasks, knowledge)
        error += (found["mean_return"]["value"] - truths["mean_return"]) / (world.prize * world.rate)
        drawn += found["mean_return"]["sample_count"]
        for name in NAMES:
            bounds = found[name].get("uncertainty")
            totals[f"{name} none"] += bounds is None
            totals[name] += bool(bounds and bounds["lower"] <= truths[name] <= bounds["upper"])
    return {key: count / runs for key, count in totals.items()} | {
        "bias": error / runs,
        "tasks": drawn / runs,
    }


def main() -> None:
    runs = int(sys.argv[1]) if sys.argv[1:] else RUNS
    print("Of eight worlds, the mean and the worst share of intervals that held the truth or were not given.")
    for knowledge, rate, tasks in itertools.product(
        ("unused", "surveyed", "declared"), RATES, (16, None, 256)
    ):
        worlds = itertools.product((1000, -1000), [rate], (0, 2), (False, True))
        found = [simulate(World(*world), tasks, knowledge, runs) for world in worlds]
        cells = []
        for name in NAMES:
            held, none = (np.array([each[key] for each in found]) for key in (name, f"{name} none"))
            cells.append(
                f"{name} held {held.mean():.0%} none {none.mean():.0%} worst {(held + none).min():.0%}"
            )
        bias, drawn = (np.mean([each[key] for each in found]) for key in ("bias", "tasks"))
        case = f"{knowledge} 1/{1 / rate:.0f}, {tasks or 'default'} tasks ({drawn:.0f})"
        print(f"{case}: {'; '.join(cells)}; bias {bias:+.0%}", flush=True)


if __name__ == "__main__":
    main()
