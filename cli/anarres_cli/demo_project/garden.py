"""The project's own environment: cross a garden to the far corner, without treading on a flower bed."""

import gymnasium as gym
import numpy as np
from numpy.typing import NDArray

SIZE = 5
BEDS = 3
MOVES = [(0, -1), (1, 0), (0, 1), (-1, 0)]  # left, down, right and up, as on the frozen lakes

Position = NDArray[np.int64]


class Garden(gym.Env[Position, np.int64]):
    def __init__(self) -> None:
        self.observation_space = gym.spaces.Box(0, SIZE - 1, shape=(2,), dtype=np.int64)
        self.action_space = gym.spaces.Discrete(len(MOVES))

    def reset(self, *, seed: int | None = None, options: object = None) -> tuple[Position, dict[str, object]]:
        super().reset(seed=seed)
        self.beds = self.np_random.choice(range(2 * SIZE, SIZE * SIZE - 1), BEDS, replace=False)
        self.row, self.column = self.np_random.integers([2, SIZE])
        return self.observe(), {}

    def step(self, action: np.int64) -> tuple[Position, float, bool, bool, dict[str, object]]:
        down, right = MOVES[action]
        self.row = min(max(self.row + down, 0), SIZE - 1)
        self.column = min(max(self.column + right, 0), SIZE - 1)
        has_arrived = self.row == self.column == SIZE - 1
        has_trodden = self.row * SIZE + self.column in self.beds
        reward = 1.0 if has_arrived else 0.0
        return self.observe(), reward, has_arrived or has_trodden, False, {}

    def observe(self) -> Position:
        return np.array([self.row, self.column])


gym.register("Garden-v0", f"{__name__}:Garden", max_episode_steps=50)
