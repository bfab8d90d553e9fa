import json
import time
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.drift.traces import plan_of, remarks
from anarres_adapters.policies.python import PythonPolicy
from tests.traces.specimens import Corridor, Lock, corridor, drift, record


@pytest.mark.parametrize("environment", [Corridor, Lock])
def test_a_reward_that_random_actions_miss_is_found(environment):
    assert drift(record(environment), partial(environment, prize=-1.0)) == []
    committed = record(environment, search=True)
    assert remarks(committed) == []
    assert drift(committed, partial(environment, prize=-1.0))[0].message.endswith("1.0 → -1.0")


def test_a_step_limit_in_the_environments_own_code_is_reached():
    [change] = drift(record(partial(Corridor, 5, limit=900), search=True), partial(Corridor, 5, limit=901))
    assert "at step 900 " in change.message


def test_a_rare_branch_with_an_ordinary_reward_is_kept():
    def trapped(fall):
        def move(env, action):
            if env.position == 17 and action == 2 and env.age % 7 == 0:
                env.position -= fall
            Corridor.move(env, action)

        return partial(corridor(move=move), 30)

    assert drift(record(trapped(1), search=True), trapped(2))[0].rule == "trace-observation"


def test_the_mountain_cars_flag_is_reached():
    committed = record(partial(gym.make, "MountainCar-v0"), search=True)
    assert "terminated" in [episode["ending"] for episode in committed["episodes"]]
    assert len(json.dumps(committed)) < 12_000


class Needle(Corridor):
    """Pays after five steps, each within a hair of what the observation asks for."""

    action_space = spaces.Box(-1, 1, (3,))

    def __init__(self, prize=1.0):
        super().__init__(length=5, prize=prize, limit=8)

    def step(self, action):
        return super().step(np.abs(action - self.observe()).max() < 0.001)

    def observe(self):
        return np.sin(np.arange(3) + self.position + 0.5)


@pytest.mark.heavy
def test_the_oracle_leads_to_a_reward_and_the_next_search_keeps_its_way():
    committed = record(Needle, search=True, policy=PythonPolicy(lambda observation: observation, None, 1))
    assert drift(committed, partial(Needle, 2.0))[0].message.endswith("1.0 → 2.0")
    assert remarks(record(partial(Needle, 2.0), search=True, plan=plan_of(committed))) == []


@pytest.mark.parametrize("policy", [lambda observation: 1 / 0, lambda observation: [0.0]])
def test_a_broken_oracle_is_named(policy):
    with pytest.raises(AnarresError, match="the oracle policy gave no usable action"):
        record(Needle, search=True, policy=PythonPolicy(policy, None, 1))


def test_a_plan_for_another_action_space_gives_way_to_a_new_one():
    searched = record(partial(Corridor, 4), search=True, plan=plan_of(record(Needle)))
    assert "misfit" not in json.dumps(searched)
    assert remarks(searched) == []


def scripts(trace):
    return [(episode["seed"], episode["actions"]) for episode in trace["episodes"]]


@pytest.mark.parametrize("prize", [2.0, -1.0, 0.0])
def test_another_reward_keeps_the_seeds_and_actions(prize):
    committed, changed = record(partial(Corridor, 9), search=True), partial(Corridor, 9, prize)
    del committed["episodes"][0]  # so that a search would not find the same again
    kept = record(changed, search=True, plan=plan_of(committed, keep=True))
    assert scripts(kept) == scripts(committed)
    assert drift(kept, changed) == [] != drift(committed, changed)


@pytest.mark.parametrize(
    "pay",
    [
        lambda env, goal: float(env.position == goal),
        lambda env, goal: 5.0 if env.position == goal else 1.0,
    ],
    ids=["its sign", "its size"],
)
def test_a_reward_that_moved_out_of_reach_is_searched_for(pay):
    def paying(goal, gain=1):
        return corridor(pay=lambda env: pay(env, goal) * (gain if env.position == goal else 1))

    committed = record(paying(2))
    assert drift(committed, paying(2, gain=2))
    assert drift(record(paying(60)), paying(60, gain=2)) == []
    renewed = record(paying(60), search=True, plan=plan_of(committed, keep=True))
    assert drift(renewed, paying(60, gain=2))


def test_actions_that_no_longer_fit_are_not_kept():
    searched = record(partial(Corridor, 4), search=True, plan=plan_of(record(Needle), keep=True))
    assert remarks(searched) == []


def test_a_search_gives_the_same_trace_each_time():
    make = partial(gym.make, "FrozenLake-v1")
    assert record(make, search=True) == record(make, search=True)


def test_a_slow_environment_gets_a_short_trace(monkeypatch):
    steps = []
    monkeypatch.setattr(time, "process_time", lambda: len(steps) / 10)
    committed = record(corridor(pay=lambda env: steps.append(1) or 0.5), search=True)
    assert len(steps) < 150
    assert drift(committed, corridor(pay=lambda env: 0.6))
