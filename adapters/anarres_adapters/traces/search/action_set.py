"""The actions that a trace may take, each named by a word.

| word | action |
| --- | --- |
| `3` | that action of a Discrete space |
| `r17` | draw 17 of our stream over the space |
| `e5` | draw 5 with each bounded element pushed to its nearer end, or to zero |
| `noop` | zero, or the nearest that the space allows |
| `=[0.25,-1.0]` | exactly this, as JSON: what a policy chose |
"""

import copy
import json
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate
from typing import Any, Protocol

from anarres_adapters.spaces import sampling as actions

_DRAWS = 96
_EXTREMES = 32
_MOST_DRAWS = 4096


class Repertoire(Protocol):
    """Where a trace's actions come from. A word holds neither white space nor `*`."""

    @property
    def words(self) -> Sequence[str]:
        """The actions to choose from when exploring."""

    def action(self, word: str) -> Any:
        """A fresh copy of the action. Raises ValueError if the environment has no such action."""

    def word(self, action: Any) -> str:
        """The word for a policy's action, or for one within rounding of it."""


def wander(words: Sequence[str], seed: str, habit: float, weights: Sequence[float] = ()) -> Iterator[str]:
    """Random words without end. `habit` is the chance of repeating the last, which travels further."""
    draw, ladder = actions.stream(seed), list(accumulate(weights or [1.0] * len(words)))
    while True:
        word = words[bisect(ladder, draw() * ladder[-1], hi=len(words) - 1)]
        yield word
        while draw() < habit:
            yield word


class SpaceRepertoire:
    """The repertoire of a Gymnasium action space."""

    def __init__(self, space: Any) -> None:
        self._space = space
        self._discrete = actions.kind(space) == "Discrete"
        self._sample = actions.sampler(space, "trace")
        self._draws: list[Any] = []
        self._known: dict[str, Any] = {}

    @property
    def words(self) -> Sequence[str]:
        if not self._discrete:
            return ["noop", *(f"r{n}" for n in range(_DRAWS)), *(f"e{n}" for n in range(_EXTREMES))]
        start, count = int(self._space.start), int(self._space.n)
        if count > _MOST_DRAWS:
            return [str(self._draw(n)) for n in range(_MOST_DRAWS)]
        return [str(start + index) for index in range(count)]

    def action(self, word: str) -> Any:
        if word not in self._known:
            self._known[word] = self._read(word)
        action = self._known[word]
        if self._discrete:
            return action
        return action.copy() if hasattr(action, "dtype") else copy.deepcopy(action)

    def word(self, action: Any) -> str:
        if self._discrete:
            return str(int(action.item() if hasattr(action, "item") else action))
        text = json.dumps(_plain(action), separators=(",", ":"))
        return "=" + text.replace(" ", r"\u0020").replace("*", r"\u002a")

    def _read(self, word: str) -> Any:
        if self._discrete:
            return _typed(self._space, int(word))
        if word == "noop":
            return actions.noop(self._space)
        if word.startswith("="):
            try:
                return _typed(self._space, json.loads(word[1:]))
            except (TypeError, LookupError, OverflowError) as error:
                raise ValueError(word) from error
        if word[0] not in "re" or not 0 <= int(word[1:]) < _MOST_DRAWS:
            raise ValueError(word)
        drawn = self._draw(int(word[1:]))
        return drawn if word[0] == "r" else _extreme(self._space, drawn)

    def _draw(self, index: int) -> Any:
        while len(self._draws) <= index:
            self._draws.append(self._sample())
        return self._draws[index]


def _extreme(space: Any, action: Any) -> Any:
    import numpy as np

    match actions.kind(space):
        case "Dict":
            return {key: _extreme(part, action[key]) for key, part in space.spaces.items()}
        case "Tuple":
            return tuple(map(_extreme, space.spaces, action))
        case "Box":
            low, high = (bound.astype(np.float64) for bound in actions.bounds(space))
            bounded = (abs(low) < 1e15) & (abs(high) < 1e15)
            low, high = np.where(bounded, low, action), np.where(bounded, high, action)
            cases = [action <= low + 0.4 * (high - low), action >= low + 0.6 * (high - low)]
            return np.select(cases, [low, high], actions.noop(space)).astype(space.dtype)
    return action


def _plain(action: Any) -> Any:
    if hasattr(action, "tolist"):
        action = action.tolist()
    if isinstance(action, dict):
        return {str(key): _plain(part) for key, part in action.items()}
    if isinstance(action, (list, tuple)):
        return [_plain(part) for part in action]
    return float(f"{action:.4g}") if isinstance(action, float) else action


def _typed(space: Any, plain: Any) -> Any:
    """A JSON value as the space's own kind of action."""
    import numpy as np

    match actions.kind(space):
        case "Discrete":
            if not space.start <= plain < space.start + space.n:
                raise ValueError(plain)
            return type(actions.noop(space))(plain)
        case "Box" | "MultiDiscrete" | "MultiBinary":
            array = np.reshape(plain, space.shape)
            return np.asarray(np.clip(array, *actions.bounds(space)), dtype=space.dtype)
        case "Dict":
            return {key: _typed(part, plain[str(key)]) for key, part in space.spaces.items()}
        case "Tuple":
            return tuple(_typed(*pair) for pair in zip(space.spaces, plain, strict=True))
        case "OneOf":
            return np.int64(plain[0]), _typed(space.spaces[plain[0]], plain[1])
        case "Sequence" if not getattr(space, "stack", False):
            return tuple(_typed(space.feature_space, item) for item in plain)
        case "Text":
            return str(plain)
    raise ValueError(plain)
