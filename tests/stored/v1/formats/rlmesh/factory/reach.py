"""A point that must reach a goal, behind a factory in RLMesh's style. It needs Gymnasium, not rlmesh."""

from types import SimpleNamespace

import gymnasium
import numpy as np
from gymnasium import spaces

GOALS = {"near": (0.3, 0.0), "far": (0.8, 0.8)}
MAX_STEP = 0.1


class Reach(gymnasium.Env):
    def __init__(self, goal, control, tolerance):
        self.goal, self.control, self.tolerance = np.array(GOALS[goal], np.float32), control, tolerance
        plane = spaces.Box(-1, 1, (2,))
        self.observation_space = spaces.Dict({"goal": plane, "position": plane})
        self.action_space = spaces.Box(-MAX_STEP, MAX_STEP, (2,)) if control == "delta" else plane

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position = self.np_random.uniform(-0.2, 0.2, 2)
        return self._observation(), {}

    def step(self, action):
        move = action if self.control == "delta" else action - self.position
        self.position = np.clip(self.position + np.clip(move, -MAX_STEP, MAX_STEP), -1, 1)
        distance = float(np.linalg.norm(self.goal - self.position))
        return self._observation(), -distance, distance < self.tolerance, False, {}

    def _observation(self):
        return {"goal": self.goal.copy(), "position": self.position.astype(np.float32)}


class ReachFactory:
    # With rlmesh installed, these would be its ParamSpec and Param.
    control = SimpleNamespace(
        name="control", type=str, choices=("delta", "absolute"), description="what an action is", group=None
    )
    params = SimpleNamespace(params=[control], extra="forbid")
    tag_params = ("control",)

    @classmethod
    def tags_for(cls, control):
        return None

    @classmethod
    def enumerate_variants(cls):
        for goal in GOALS:
            yield {"id": goal, "params": {"goal": goal}, "instruction": f"reach the {goal} goal"}

    def make(self, goal: str = "near", control: str = "delta", tolerance: float = 0.1):
        return gymnasium.wrappers.TimeLimit(Reach(goal, control, tolerance), max_episode_steps=40)
