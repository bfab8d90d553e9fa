"""An environment's first episodes, and the step budget that their timing gives its trace.

A fast environment is bounded in steps, so its trace is the same on every machine. Only a slower one
is bounded in time.
"""

import time
from contextlib import closing
from itertools import islice
from typing import NamedTuple

from anarres_adapters.traces.action_set import sticky_actions
from anarres_adapters.traces.episode import TracedEpisode
from anarres_adapters.traces.recorder import Recorder, TraceJob

_REPLAY_SECONDS = 0.4
_REPLAY_STEPS = 500
_FEWEST_STEPS = 5
_EPISODE_IN_STEPS = 12  # what an episode costs in the lock file, even where a reset is free
_EPISODES = ((24, 0.0), (24, 0.7), (32, 0.9), (120, 0.5))
"""The most steps, and the chance that an action is the same as the last."""


class Stopwatch:
    """Counts this process's own work, so that a busy machine gets the same trace as an idle one.

    A share of the wall clock counts too, for a simulator that works in another process.
    """

    def __init__(self) -> None:
        self._processor, self._wall = time.process_time(), time.monotonic()

    @property
    def seconds(self) -> float:
        return max(time.process_time() - self._processor, (time.monotonic() - self._wall) / 8)


class StepBudget(NamedTuple):
    """How long a trace can be, from the seconds that a reset and a step usually take."""

    reset: float
    step: float

    def steps(self, replays: float = 1) -> int:
        """How many steps fit in the time and space that so many replays have."""
        return int(replays * max(_FEWEST_STEPS, min(_REPLAY_STEPS, _REPLAY_SECONDS / max(self.step, 1e-9))))

    @property
    def fast(self) -> bool:
        """Whether a whole search fits in about a second."""
        return self.step < 50e-6

    @property
    def slow(self) -> bool:
        """Whether each further pass over the trace would be noticed."""
        return self.steps() < 100

    @property
    def episode(self) -> int:
        """What starting another episode costs, in steps."""
        step = max(self.step, _REPLAY_SECONDS / _REPLAY_STEPS)
        return max(int(self.reset / step), _EPISODE_IN_STEPS * self.steps() // _REPLAY_STEPS, 1)


class Opening:
    """Plays a few episodes of random actions. They are the trace if there is no search."""

    def __init__(self, job: TraceJob) -> None:
        self.episodes: list[TracedEpisode] = []
        self.budget = StepBudget(0.0, 0.0)
        self._resets: list[float] = []
        self._steps: list[float] = []
        with closing(Recorder(job)) as self._recorder:
            for seed, (length, stickiness) in enumerate(_EPISODES):
                room = self.budget.steps() - len(self._steps) - seed * self.budget.episode
                if room <= 0:
                    break
                self._watch = Stopwatch()
                self._recorder.play(seed, ())
                self._resets.append(self._watch.seconds)
                tokens = sticky_actions(self._recorder.action_set.tokens, f"opening/{seed}", stickiness)
                self._recorder.play(None, islice(tokens, min(length, room)), self._is_spent)
                self.episodes.append(self._recorder.recording(self._recorder.script))

    def _is_spent(self) -> bool:
        if self._recorder.actions:
            self._steps.append(self._watch.seconds)
            median = sorted(self._steps)[(len(self._steps) - 1) // 2]  # the first calls may import or compile
            self.budget = StepBudget(min(self._resets), median)
        is_spent = len(self._steps) >= self.budget.steps()
        self._watch = Stopwatch()
        return is_spent
