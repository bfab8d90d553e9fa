"""Small environments to trace, and the round trip that the gate makes."""

import json

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from anarres_adapters.drift.traces import compare_traces, plan_of
from anarres_adapters.rollout.gym_env import GymEnv
from anarres_adapters.traces.trace import trace


def record(make, *, search=False, plan=None, **options):
    """As a lock file would hold it."""
    return json.loads(
        json.dumps(
            trace(lambda: GymEnv(make()), plan=plan, search=search, deadline=None, **options), allow_nan=False
        )
    )


def drift(committed, make, **options):
    return compare_traces(committed, record(make, plan=plan_of(committed), **options))


class Corridor(gym.Env):
    """Action 1 leads to a prize at the far end. Subclasses override one of the three small methods."""

    action_space = spaces.Discrete(3)
    observation_space = spaces.Discrete(100)

    def __init__(self, length=99, prize=1.0, limit=10_000):
        self.length, self.prize, self.limit = length, prize, limit

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.age = 0
        return self.observe(), {}

    def step(self, action):
        self.age += 1
        self.move(int(action))
        return self.observe(), self.pay(), self.position == self.length, self.age >= self.limit, {}

    def move(self, action):
        self.position = max(0, self.position + (action == 1) - (action == 2))

    def observe(self):
        return self.position

    def pay(self):
        return self.prize * (self.position == self.length)


def corridor(**methods):
    return type("Variant", (Corridor,), methods)


class Lock(Corridor):
    """Only one sequence of twelve actions pays, and the observation shows nothing of the progress."""

    CODE = (2, 0, 1, 1, 0, 2, 2, 1, 0, 0, 2, 1)

    def __init__(self, prize=1.0):
        super().__init__(length=len(self.CODE), prize=prize)

    def move(self, action):
        self.position = self.position + 1 if action == self.CODE[self.position] else 0

    def observe(self):
        return 0


class Chaos(gym.Env):
    """The logistic map, which about doubles any error at each step."""

    action_space = spaces.Discrete(2)
    observation_space = spaces.Box(0, 1, (1,), np.float64)

    def __init__(self, rule=lambda x: 3.99 * x * (1 - x), start=None):
        self.rule, self.start = rule, start

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.x = self.start or self.np_random.uniform(0.1, 0.9)
        return np.array([self.x]), {}

    def step(self, action):
        self.x = self.rule(self.x)
        return np.array([self.x]), self.x, False, False, {}
