import gymnasium as gym
import numpy as np


class Walk(gym.Env):
    def __init__(self, size=5):
        self.size = size
        self.observation_space = gym.spaces.Box(0, size, (1,), np.float32)
        self.action_space = gym.spaces.Discrete(2)
        self.reward_space = gym.spaces.Box(0, 9, (1,), np.float32)
        self.buffer = np.zeros(1, np.float32)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.buffer[0] = 0
        return self.buffer, {}

    def action_masks(self):
        return np.array([self.position > 0, True])

    def step(self, action):
        self.position = self.buffer[0] = max(0, self.position + (1 if action else -1))
        done = self.position == self.size - 1
        info = {"progress": self.position / 8, "last": {"move": "right" if action else "left"}}
        return self.buffer, (1.0 if done else 0.0), done, False, info | ({"is_success": True} if done else {})


gym.register("Walk-v0", Walk, max_episode_steps=30)
