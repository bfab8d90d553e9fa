"""By simulation: the 95% intervals hold the true value about 95% of the time, or more."""

from collections import Counter

import numpy as np
import pytest

from anarres.measure import statistics
from benchmarks.intervals import NAMES, World, simulate
from tests.records.specimens import attempts_table

RUNS = 400


def rare_success(random, tasks, size):
    """FrozenLake under a random policy."""
    return (random.random((tasks, size)) < 0.014).astype(float), random.geometric(0.13, (tasks, size))


def easy_and_hard_tasks(random, tasks, size):
    """Attempts at one task are strongly alike, which an interval over attempts would ignore."""
    success = random.beta(0.4, 0.6, (tasks, 1))
    costs = random.poisson(50 + 400 * (1 - success), (tasks, size))
    return (random.random((tasks, size)) < success).astype(float), costs


def skewed_returns(random, tasks, size):
    """CartPole-like: the return is the episode's length."""
    lengths = 8 + np.round(random.gamma(1.5, 9, (tasks, size)) * random.lognormal(0, 0.3, (tasks, 1)))
    return lengths, lengths


def flaky_tasks(random, tasks, size):
    """Negative returns, and failures that cluster on a few tasks."""
    rewards = random.normal(-1200, 250, (tasks, 1)) + random.normal(0, 90, (tasks, size))
    rewards[random.random((tasks, size)) < random.beta(0.3, 6, (tasks, 1))] = np.nan
    return rewards, 200


def coordinates(world, random, tasks, size):
    table = attempts_table(*world(random, tasks, size))
    return statistics.coordinates(table, reward_unit="reward", cost_unit="steps")


def coverage(world, tasks, size, runs):
    random = np.random.default_rng(5)
    truth = {c["name"]: c["value"] for c in coordinates(world, random, 60_000, size)}
    held = Counter()
    for _ in range(runs):
        for c in coordinates(world, random, tasks, size):
            held[c["name"]] += c["uncertainty"]["lower"] <= truth[c["name"]] <= c["uncertainty"]["upper"]
    return {name: held[name] / runs for name in truth}


@pytest.mark.parametrize("world", [rare_success, easy_and_hard_tasks, skewed_returns, flaky_tasks])
@pytest.mark.parametrize(("tasks", "size"), [(16, 4), (64, 8)])
def test_intervals_cover_the_truth(world, tasks, size):
    found = coverage(world, tasks, size, RUNS)
    assert len(found) == 6
    assert min(found.values()) >= 0.92, found  # 0.95 less three standard errors of the simulation


def test_intervals_are_not_needlessly_wide():
    found = coverage(easy_and_hard_tasks, 128, 4, RUNS)
    del found["invalid_share"]  # always 0 in this world
    assert max(found.values()) <= 0.98, found


@pytest.mark.parametrize(
    ("world", "tasks", "knowledge"),
    [
        (World(1000, 1 / 200, 0, True), 64, "surveyed"),
        (World(-1000, 1 / 200, 2, False), 16, "declared"),
        (World(1000, 1 / 100, 2, False), None, "surveyed"),
    ],
)
def test_intervals_cover_the_truth_with_a_rare_large_reward(world, tasks, knowledge):
    found = simulate(world, tasks, knowledge, runs=60)
    assert min(found[name] for name in NAMES) >= 0.9, found
    if tasks is None:  # more tasks are drawn, and the mean stays within three standard errors of the truth
        assert found["tasks"] > 256 and abs(found["bias"]) < 0.08, found
