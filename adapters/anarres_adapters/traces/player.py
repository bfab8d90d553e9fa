"""Plays scripts on an environment and writes down what it answers."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.spaces.tensors import in_kind
from anarres_adapters.traces.episode import ABSENT, MISFIT, UNFINISHED, Episode, Script
from anarres_adapters.traces.search.action_set import Repertoire, SpaceRepertoire
from anarres_adapters.traces.summary import number, observed, summary
from anarres_adapters.worker.isolation import emit

P = TypeVar("P", bound="Player")

_ENDINGS = {
    (False, False): UNFINISHED,
    (True, False): "terminated",
    (False, True): "truncated",
    (True, True): "terminated and truncated",
}


class OutOfTime(BaseException):
    """The deadline passed. Not an `Exception`, which would be recorded as the environment's."""


class Subject:
    """The environment being traced: how to build it, what it may be told, and how long there is."""

    def __init__(
        self, make: Callable[[], Any], repertoire: Repertoire | None = None, deadline: float | None = None
    ) -> None:
        self.make = make
        self.repertoire = repertoire
        self._deadline = deadline
        self._clock = time.time  # kept, because a test of repeatability moves the module's
        self._last_sign_of_life = self._clock()

    def tick(self) -> None:
        now = self._clock()
        if self._deadline is not None and now > self._deadline:
            raise OutOfTime
        if now > self._last_sign_of_life + 1:
            self._last_sign_of_life = now
            emit(None)

    def replay(self, scripts: Iterable[Script], salt: int = 0) -> list[Episode]:
        """Play the scripts in turn on one fresh instance, so that a reset that forgets something shows."""
        return Player(self, salt).play_all(scripts)


class Player:
    """One instance of the environment, and the episode under way on it.

    The global generators are seeded as well as the environment; `salt` seeds them otherwise.
    """

    def __init__(self, subject: Subject, salt: int = 0) -> None:
        subject.tick()
        self._subject, self._salt = subject, salt
        seed_globals(salt)
        self.env = subject.make()
        subject.repertoire = subject.repertoire or SpaceRepertoire(self.env.action_space)
        self.repertoire: Repertoire = subject.repertoire
        self.seed = 0
        self.actions: list[str] = []
        self.rows: list[dict[str, str]] = []
        """The words by signal, for the reset and for each step."""
        self.observation: Any = None
        self.ending = UNFINISHED

    def __enter__(self: P) -> P:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(Exception):  # how it closes is no part of its behaviour
            self.env.close()

    def play_all(self, scripts: Iterable[Script]) -> list[Episode]:
        with self:
            return [self.play(script) for script in scripts]

    def play(self, script: Script) -> Episode:
        self.reset(script.seed)
        return self.finish(script)

    def finish(self, script: Script) -> Episode:
        for word in script.actions:
            if self.ending != UNFINISHED:
                break
            self.step(word)
        return self.episode(script)

    def episode(self, script: Script) -> Episode:
        return Episode(script, _by_signal(self.rows), self.ending)

    @property
    def script(self) -> Script:
        """The episode so far."""
        return Script(self.seed, tuple(self.actions))

    @property
    def state(self) -> dict[str, Any]:
        """The attributes of the environment within its wrappers."""
        return getattr(getattr(self.env, "unwrapped", self.env), "__dict__", {})

    def reset(self, seed: int) -> None:
        self._subject.tick()
        self.seed, self.actions, self.rows, self.ending = seed, [], [], UNFINISHED
        seed_globals(seed + self._salt)
        try:
            self.observation, _ = self.env.reset(seed=seed)
        except Exception as error:
            self.ending = _raised(error)
        else:
            self.rows.append(observed(self.observation))

    def step(self, word: str) -> None:
        self._subject.tick()
        self.actions.append(word)
        try:
            action = in_kind(self.action(word), self.observation)
        except ValueError:
            self.ending = MISFIT
            return
        try:
            self.observation, reward, terminated, truncated, _ = self.env.step(action)
        except Exception as error:
            self.ending = _raised(error)
            return
        row = observed(self.observation)
        row["reward"] = _reward(reward)
        if isinstance(terminated, (dict, list, tuple)) or getattr(terminated, "ndim", 0) > 0:
            # A vector environment resets its parts by itself, so its endings are signals like any other.
            row["terminated"], row["truncated"] = summary(terminated), summary(truncated)
        else:
            self.ending = _ENDINGS[bool(terminated), _any(truncated)]
        self.rows.append(row)

    def action(self, word: str) -> Any:
        return self.repertoire.action(word)


@contextmanager
def replaced(names: dict[str, Any], values: dict[str, Any]) -> Iterator[None]:
    """Rebind some of a module's names for a while. `unittest.mock` would cost more to import than a trace."""
    before = {name: names[name] for name in values}
    names.update(values)
    try:
        yield
    finally:
        names.update(before)


def _any(flag: Any) -> bool:
    return bool(flag.any() if hasattr(flag, "any") else flag)


def _reward(reward: Any) -> str:
    """A reward of 1 and a reward of 1.0 are the same reward."""
    if isinstance(reward, (float, int)):
        return number(reward)
    if hasattr(reward, "astype") and reward.dtype.kind in "biuf":
        return number(reward.item()) if reward.size == 1 else summary(reward.astype(float))
    return number(float(reward)) if getattr(reward, "ndim", None) == 0 else summary(reward)


def _raised(error: Exception) -> str:
    """Only the type: messages differ between versions of Python, and may hold paths and addresses."""
    return "raised " + next(base.__name__ for base in type(error).__mro__ if base.__name__[0] != "_")


def _by_signal(rows: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    return {name: [row.get(name, ABSENT) for row in rows] for name in set().union(*rows)}
