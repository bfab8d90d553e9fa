"""A scripted policy for robosuite's Lift: move over the cube, go down, grip, and rise."""

import numpy as np

OPEN, CLOSED = -1.0, 1.0
HOVER = 0.06  # metres above the cube
GRIP_STEPS = 8


class Policy:
    """Acts on robomimic's observations, for the Panda's default controller."""

    def __init__(self, noise=0.05):
        self.noise = noise
        self.reset()

    def reset(self):
        self.gripping = 0

    def predict(self, observation):
        offset = observation["object"][:3] - observation["robot0_eef_pos"]
        if self.gripping or np.linalg.norm(offset) < 0.008:
            self.gripping += 1
        action = np.zeros(7)
        if self.gripping > GRIP_STEPS:
            action[2] = 0.5
        elif not self.gripping:
            is_above = np.linalg.norm(offset[:2]) < 0.015
            action[:3] = 15 * (offset + np.array([0, 0, 0 if is_above else HOVER]))
        # NumPy's global generator, which a probe seeds for each attempt.
        action[:3] += np.random.normal(0, self.noise, 3)
        action[6] = CLOSED if self.gripping else OPEN
        return action.clip(-1, 1)
