"""How much of an environment a trace can afford.

A fast environment is bounded in steps, so its trace is the same on every machine. Only a slower one
is bounded in time.
"""

import time
from typing import NamedTuple

_REPLAY_SECONDS = 0.4
_REPLAY_STEPS = 500
_FEWEST_STEPS = 5
_EPISODE_IN_STEPS = 12  # what an episode costs in the lock file, even where a reset is free


class Stopwatch:
    """Counts this process's own work, so that a busy machine gets the same trace as an idle one.

    A share of the wall clock stands in for a simulator that works in another process.
    """

    def __init__(self) -> None:
        self._processor, self._wall = time.process_time(), time.monotonic()

    @property
    def seconds(self) -> float:
        return max(time.process_time() - self._processor, (time.monotonic() - self._wall) / 8)


class Pace(NamedTuple):
    """What a reset and a step usually take, in seconds."""

    reset: float
    step: float

    def steps(self, replays: float = 1) -> int:
        """How many steps fit in the share of time and space that so many replays have."""
        return int(replays * max(_FEWEST_STEPS, min(_REPLAY_STEPS, _REPLAY_SECONDS / max(self.step, 1e-9))))

    @property
    def fast(self) -> bool:
        """Whether a whole search fits in a second or so."""
        return self.step < 50e-6

    @property
    def slow(self) -> bool:
        """Whether each further pass over the trace would be felt."""
        return self.steps() < 100

    @property
    def episode(self) -> int:
        """What starting another episode costs, in steps."""
        step = max(self.step, _REPLAY_SECONDS / _REPLAY_STEPS)
        return max(int(self.reset / step), _EPISODE_IN_STEPS * self.steps() // _REPLAY_STEPS, 1)
