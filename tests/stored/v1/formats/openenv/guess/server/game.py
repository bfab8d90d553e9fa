"""Find a number from 1 to 15 in four guesses, which is just enough for a binary search."""

import random
from typing import Literal

from openenv.core.env_server import Action, Environment, Observation, State
from pydantic import Field

HIGHEST = 15
GUESSES = 4


class Guess(Action):
    """Find the secret number before your guesses run out."""

    number: int = Field(ge=1, le=HIGHEST, description="Your guess.")


class Hint(Observation):
    hint: Literal["start", "higher", "lower", "correct"] = Field(description="Where the secret lies.")
    guesses_left: int = Field(ge=0, le=GUESSES)


class Game(Environment):
    def __init__(self):
        super().__init__()
        self.reset()

    def reset(self, seed=None, episode_id=None):
        self._secret = 1 + int(random.Random(seed).random() * HIGHEST)
        self._state = State(episode_id=episode_id, step_count=0)
        return Hint(hint="start", guesses_left=GUESSES)

    def step(self, action):
        self._state.step_count += 1
        left = max(GUESSES - self._state.step_count, 0)
        if action.number == self._secret:
            return Hint(hint="correct", guesses_left=left, reward=1.0, done=True)
        hint = "higher" if action.number < self._secret else "lower"
        return Hint(hint=hint, guesses_left=left, reward=0.0, done=left == 0)

    @property
    def state(self):
        return self._state
