import dataclasses

import gymnasium as gym
import numpy as np


@dataclasses.dataclass
class Config:
    gains: list
    table: np.ndarray


# Square roots and quotients are the same on every CPU.
TABLE = np.sqrt(np.arange(100.0))
VALUES = {
    "large": TABLE,
    "large32": TABLE.astype(np.float32),
    "small": TABLE[:4],
    "whole": np.arange(100),
    "short_state": Config([1 / 3], TABLE),
    "long_state": Config([index / 7 for index in range(200)], TABLE),
    "space": gym.spaces.Box(0, TABLE[1:9].astype(np.float32)),
}


class Walk(gym.Env):
    def __init__(self, size=5, values=VALUES):
        self.size = size
        self.observation_space = gym.spaces.Discrete(size)
        self.action_space = gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = 0
        return self.position, {}

    def step(self, action):
        self.position = max(0, self.position + (1 if action else -1))
        done = self.position == self.size - 1
        return self.position, (1.0 if done else 0.0), done, False, {}


gym.register("Walk-v0", Walk, max_episode_steps=30, kwargs={})
