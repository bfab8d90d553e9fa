"""The features of a step. The search heads for new ones, and a trace is chosen to hold many."""

import math
from collections.abc import Iterator
from functools import cache
from typing import Any

from anarres_adapters.traces.episode import UNFINISHED
from anarres_adapters.traces.recorder import Recorder
from anarres_adapters.traces.summary import is_numpy

Feature = tuple[Any, ...]
"""Its kind, then its key among the features of that kind."""

WORTH = {
    # The value of one to a trace, and how many have that value before they share it.
    "ending": (60.0, 100),  # how an episode ended, and with which sign of reward
    "reward_sign": (60.0, 100),
    "branch": (12.0, 200),  # of the environment's own code
    "reward": (6.0, 20),  # a reward's size
    "action": (4.0, 64),  # and whether it changed anything
    "age": (4.0, 100),  # how long the episode has lasted
    "start": (2.0, 8),  # a first observation
    "move": (1.0, 300),  # an action that led from one exact observation to another
    "stay": (0.3, 300),  # one that did not
    "level": (6.0, 3),  # the bin of one number in the observation or the environment's attributes
    "exit": (6.0, 3),  # that level when an episode terminated
    "rest": (4.0, 2),  # a level at which the number stopped moving, as when it is clipped
    "region": (0.0, 1),  # all the levels together: too many to keep, but they lead the search through a maze
    "cell": (0.0, 1),  # a region and its exact observation
}
BY_NUMBER = ("level", "exit", "rest")
"""These share their worth only with those of the same number."""
ESSENTIAL = ("ending", "reward_sign", "branch")
HORIZON = 200
"""Past this step only an essential feature counts."""

FEW_ACTIONS = 32

_MOST_NUMBERS = 24
_FEW = 6


class FeatureExtractor:
    """Gives the features of each step that a recorder plays."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder = recorder
        self._few_actions = len(recorder.action_set.tokens) <= FEW_ACTIONS
        self._numbers: dict[Any, Any] = {}
        self._levels: dict[Any, Any] = {}
        self._moving: set[Any] = set()
        self._ranges: dict[Any, tuple[float, float]] = {}
        self._increments: dict[Any, float | None] = {}
        self._optional: set[str] = set()
        self._counters: set[Any] = set()
        self._seen: tuple[str, ...] = ()
        self._observed: list[tuple[str, ...]] = []
        self._region = 0
        self.cell = 0
        """A hash of the seed, the observation and the levels together."""
        self.is_discrete = True
        """Whether the environment seems to have discrete states, which an episode can come back to."""
        self.changed = False
        """Whether the last step changed any number but a step counter."""

    def calibrate(self) -> None:
        """Learn from this step how far each number ranges, and which only count the steps."""
        self._counters = set()
        numbers = self._read()
        for name, value in numbers.items():
            low, high = self._ranges.get(name, (value, value))
            self._ranges[name] = min(low, value), max(high, value)
            if self._recorder.actions and name in self._numbers:
                increment = round(value - self._numbers[name], 5)
                if self._increments.setdefault(name, increment) != increment:
                    self._increments[name] = None
        self._numbers = numbers
        if self._recorder.rows:
            self._observed.append(self._observation_tokens())
            repeats = len(set(self._observed)) < 0.9 * len(self._observed)
            self.is_discrete = repeats or "." not in "".join(self._observed[-1])
        self._counters = {name for name, increment in self._increments.items() if increment}

    def resume(self) -> None:
        """Start from where the recorder is now."""
        self._numbers, self._moving = self._read(), set()
        self._levels = {name: self._level(name, value) for name, value in self._numbers.items()}
        self._update_cell()

    def features(self) -> list[Feature]:
        recorder = self._recorder
        step, row = len(recorder.actions), recorder.rows[-1] if recorder.rows else {}
        sign, size = _reward_class(row.get("reward", "0.0"))
        found: list[Feature] = [("reward_sign", sign)] if step else []
        if recorder.ending != UNFINISHED:
            found.append(("ending", recorder.ending, sign))
        if step > HORIZON or len(recorder.rows) <= step:
            return found
        if not step:
            self.resume()
            return [*found, ("start", *row.values())]
        before = self._seen
        found += self._movements()
        self._update_cell()
        self.changed = bool(self._moving) or before != self._seen
        found += [("reward", sign, size), ("age", step // 8), ("cell", self.cell), ("region", self._region)]
        if self._few_actions:
            found.append(("action", recorder.actions[-1], self.changed))
        if self.is_discrete:
            found.append(("move" if self.changed else "stay", before, recorder.actions[-1], self._seen))
        if recorder.ending.startswith("terminated"):
            found += [("exit", *level) for level in self._levels.items() if level[0] in self._moving]
        return found

    def _observation_tokens(self) -> tuple[str, ...]:
        row = self._recorder.rows[-1]
        return tuple([token for name, token in row.items() if name.startswith("observation")])

    def _update_cell(self) -> None:
        self._seen = self._observation_tokens() if self.is_discrete and self._recorder.rows else ()
        self._region = hash((self._recorder.seed, frozenset(self._levels.items())))
        self.cell = hash((self._region, self._seen))

    def _movements(self) -> Iterator[Feature]:
        before, self._numbers = self._numbers, self._read()
        was_moving, self._moving = self._moving, set()
        for name, value in self._numbers.items():
            if value != before.get(name) or name not in self._levels:
                self._moving.add(name)
                self._levels[name] = self._level(name, value)
                yield "level", name, self._levels[name]
            elif name in was_moving:
                yield "rest", name, self._levels[name]

    def _level(self, name: Any, value: float) -> int:
        low, high = self._ranges.get(name, (0, 0))
        unit = (high - low) / 4 or abs(low) or 1
        if isinstance(value, int) and unit < 8:
            return value
        # Levels widen far from the range seen at first, so that growth is not new for ever.
        return round(16 * math.asinh((value - low) / unit / 16))

    def _read(self) -> dict[Any, Any]:
        """A few numbers of the observation and, since it may hide much, of the environment's attributes."""
        observation, numbers = self._recorder.observation, dict[Any, Any]()
        for key, part in observation.items() if isinstance(observation, dict) else [("", observation)]:
            _collect(numbers, ("observation", key), part, _MOST_NUMBERS)
        for name, value in self._recorder.state.items():
            if value is None:
                self._optional.add(name)
            if name in self._optional:  # such as what the agent carries
                numbers[name] = value is not None
            if value is not None and _may_hold_numbers(value.__class__) and name != "_np_random_seed":
                _collect(numbers, name, value, _FEW)
        for name in self._counters:
            numbers.pop(name, None)
        return numbers


@cache
def _may_hold_numbers(kind: Any) -> bool:
    return issubclass(kind, (int, float, list, tuple)) or is_numpy(kind)


def _collect(numbers: dict[Any, Any], name: Any, value: Any, most: int) -> None:
    if is_numpy(value.__class__):
        if value.size > most and (most == _FEW or value.dtype.kind != "f"):
            return
        value = value.ravel()[:most].tolist()
    elif isinstance(value, (int, float)):
        value = (value,)
    if isinstance(value, (list, tuple)) and len(value) <= most:
        for index, item in enumerate(value):
            number = item if isinstance(item, (int, float)) else _scalar(item)
            if isinstance(number, (int, float)) and -1e100 < number < 1e100:
                numbers[name, index] = number


def _scalar(item: Any) -> Any:
    return item.item() if is_numpy(item.__class__) and item.ndim == 0 else None


def _reward_class(token: str) -> tuple[int, int | str]:
    try:
        reward = float(token.lstrip("~"))
    except ValueError:
        return 0, ""
    if not math.isfinite(reward):
        return 2, token
    return (reward > 0) - (reward < 0), max(-7, math.frexp(reward)[1])
