"""What a step reached. The search heads for landmarks that are new, and a trace is chosen to hold many."""

import math
from collections.abc import Iterator
from typing import Any

from anarres_adapters.tracing.episode import UNFINISHED
from anarres_adapters.tracing.player import Player

Landmark = tuple[Any, ...]
"""Its kind, then whatever tells it from the others of that kind."""

WORTH = {
    "ending": 60.0,  # how an episode ended, and with which sign of reward
    "payoff": 60.0,  # a reward's sign
    "branch": 12.0,  # of the environment's own code
    "reward": 6.0,  # a reward's size
    "action": 4.0,
    "age": 4.0,  # how long the episode has lasted
    "exit": 2.0,  # the level of one number when an episode terminated
    "rest": 2.0,  # a level at which a number stopped moving, as when it is clipped
    "start": 2.0,  # a first observation
    "level": 1.0,  # of one number in the observation or the environment's attributes
    "move": 0.5,  # an action taken on an exact observation
    "place": 0.0,  # all the levels together: too many to keep, but they lead the search through a maze
}
ESSENTIAL = ("ending", "payoff", "branch")
HORIZON = 200
"""Past this step only an essential landmark counts."""

_MOST_NUMBERS = 24
_FEW = 6


class Surveyor:
    """Names the landmarks of each step of a player's episodes."""

    def __init__(self, player: Player) -> None:
        self._player = player
        self._few_actions = len(player.repertoire.words) <= 32
        self._numbers: dict[Any, Any] = {}
        self._levels: dict[Any, Any] = {}
        self._moving: set[Any] = set()
        self._ranges: dict[Any, tuple[float, float]] = {}
        self._paces: dict[Any, float | None] = {}
        self._clocks: set[Any] = set()
        self.changed = False
        """Whether the last step changed any number but a clock."""

    def calibrate(self) -> None:
        """Learn from this step how far each number ranges, and which only count the steps."""
        numbers = self._read()
        for name, value in numbers.items():
            low, high = self._ranges.get(name, (value, value))
            self._ranges[name] = min(low, value), max(high, value)
            if self._player.actions and name in self._numbers:
                pace = round(value - self._numbers[name], 5)
                self._paces[name] = pace if self._paces.setdefault(name, pace) == pace else None
        self._numbers = numbers
        self._clocks = {name for name, pace in self._paces.items() if pace}

    def resume(self) -> None:
        """Start from where the player is now."""
        self._numbers, self._moving = self._read(), set()
        self._levels = {name: self._level(name, value) for name, value in self._numbers.items()}

    def landmarks(self) -> list[Landmark]:
        player = self._player
        step, row = len(player.actions), player.rows[-1] if player.rows else {}
        sign, size = _reward_class(row.get("reward", "0.0"))
        found: list[Landmark] = [("payoff", sign)] if step else []
        if player.ending != UNFINISHED:
            found.append(("ending", player.ending, sign))
        if step > HORIZON or len(player.rows) <= step:
            return found
        seen = _exact(row)
        if not step:
            self.resume()
            return [*found, ("start", *row.values()), ("place", player.seed)]
        found += self._movements()
        found += [("reward", sign, size), ("age", step // 8)]
        found.append(("place", player.seed, seen, hash(tuple(self._levels.values()))))
        if self._few_actions:
            found.append(("action", player.actions[-1], self.changed))
        if before := _exact(player.rows[-2]):
            found.append(("move", before, player.actions[-1], seen))
            self.changed |= before != seen
        if player.ending.startswith("terminated"):
            found += [("exit", *level) for level in self._levels.items() if level[0] in self._moving]
        return found

    def _movements(self) -> Iterator[Landmark]:
        before, self._numbers = self._numbers, self._read()
        was_moving, self._moving = self._moving, set()
        for name, value in self._numbers.items():
            if value != before.get(name):
                self._moving.add(name)
                self._levels[name] = self._level(name, value)
                yield "level", name, self._levels[name]
            elif name in was_moving:
                yield "rest", name, self._levels[name]
        self.changed = bool(self._moving)

    def _level(self, name: Any, value: float) -> int:
        low, high = self._ranges.get(name, (0, 0))
        unit = (high - low) / 4 or abs(low) or 1
        if isinstance(value, int) and unit < 8:
            return value
        # Even steps near the range seen at first and wider ones far from it, so that growth is not news for ever.
        return round(16 * math.asinh((value - low) / unit / 16))

    def _read(self) -> dict[Any, Any]:
        """A few numbers of the observation and, since it may hide much, of the environment's attributes."""
        observation, numbers = self._player.observation, dict[Any, Any]()
        for key, part in observation.items() if isinstance(observation, dict) else [("", observation)]:
            _collect(numbers, ("observation", key), part, _MOST_NUMBERS)
        for name, value in self._player.state.items():
            if name != "_np_random_seed":
                _collect(numbers, name, value, _FEW)
        for name in self._clocks:
            numbers.pop(name, None)
        return numbers


def _collect(numbers: dict[Any, Any], name: Any, value: Any, most: int) -> None:
    if hasattr(value, "__array_interface__") and hasattr(value, "ravel"):
        if value.size > most and (most == _FEW or value.dtype.kind != "f"):
            return
        value = value.ravel()[:most].tolist()
    if isinstance(value, (int, float)):
        value = (value,)
    if isinstance(value, (list, tuple)) and len(value) <= most:
        for index, item in enumerate(value):
            number = item if isinstance(item, (int, float)) else _scalar(item)
            if isinstance(number, (int, float)) and -1e100 < number < 1e100:
                numbers[name, index] = number


def _scalar(item: Any) -> Any:
    return item.item() if hasattr(item, "__array_interface__") and getattr(item, "ndim", 1) == 0 else None


def _exact(row: dict[str, str]) -> tuple[str, ...]:
    """The words of an observation that hold no real number."""
    return tuple([word for name, word in row.items() if name[0] == "o" and "." not in word])


def _reward_class(word: str) -> tuple[int, int | str]:
    try:
        reward = float(word.lstrip("~"))
    except ValueError:
        return 0, ""
    if not math.isfinite(reward):
        return 2, word
    return (reward > 0) - (reward < 0), max(-7, math.frexp(reward)[1])
