"""Whole episodes played for qualification, watched for faults, and the code that plays them again."""

import copy
import math
import reprlib
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from anarres_adapters.rollout.values import fingerprint, holds_nan, one_number, success
from anarres_adapters.spaces.tensors import device_of, each_array, in_kind, to_numpy
from anarres_adapters.worker.heartbeat import beat

PLAY = """\
def play(env, seed, steps, act=lambda space: space.sample()):
    result = env.reset(seed=seed)
    space = env.action_space
    space.seed(seed)
    for _ in range(steps):
        result = env.step(act(space))
    return result"""
"""What `Script.code` calls."""


class Script(NamedTuple):
    """How an episode is played: from which seed, and with which actions."""

    seed: int
    label: str = "random actions"
    act: Callable[[Any, Any], Any] = lambda space, observation: space.sample()
    action_code: str | None = None

    def code(self, steps: int, env: str = "make()") -> str:
        act = f", lambda space: {self.action_code}" if self.action_code else ""
        return f"play({env}, {self.seed}, {steps}{act})"

    def place(self, step: int) -> str:
        return f"{f'step {step}' if step else 'reset'} with seed {self.seed} and {self.label}"


def holding(action: Any, label: str, seed: int) -> Script:
    return Script(seed, label, lambda space, observation: copy.deepcopy(action), _literal(action))


def _literal(action: Any) -> str:
    if isinstance(action, dict):
        return "{" + ", ".join(f"{key!r}: {_literal(part)}" for key, part in action.items()) + "}"
    if isinstance(action, tuple):
        return "(" + "".join(f"{_literal(part)}, " for part in action) + ")"
    if getattr(action, "ndim", 0):
        return f"numpy.array({action.tolist()}, {str(action.dtype)!r})"
    return repr(action.item() if hasattr(action, "item") else action)


class Episode:
    """Plays one step each time that it is iterated, so that two can take turns."""

    def __init__(self, env: Any, script: Script, max_steps: int, watched: bool = True) -> None:
        self.script, self.steps, self.reward, self.ended = script, 0, 0.0, False
        self.success: bool | None = None
        self.rewards: list[float] = []
        self.prints: list[str] = []
        """A fingerprint of what the reset and each step returned."""
        self.faults: dict[str, tuple[int, str]] = {}
        """By check, the first step at which it failed, and how."""
        self.turns = self._turns(env, max_steps, watched)

    def play(self) -> "Episode":
        for _ in self.turns:
            pass
        return self

    def difference(self, other: "Episode") -> int | None:
        """The first step at which the two differ, as far as both go."""
        return next(
            (i for i, (a, b) in enumerate(zip(self.prints, other.prints, strict=False)) if a != b), None
        )

    def _turns(self, env: Any, max_steps: int, watched: bool) -> Iterator[None]:
        seen, _ = env.reset(seed=self.script.seed)
        space = env.action_space  # only now: some environments replace it at every reset
        space.seed(self.script.seed)
        mark = fingerprint(seen)
        self.prints.append(mark)
        if watched:
            self._watch_observation(env.observation_space, seen)
        while not self.ended and self.steps < max_steps:
            yield
            action, earlier = self.script.act(space, seen), seen
            self.steps += 1
            seen, reward, terminated, truncated, info = env.step(in_kind(action, seen))
            reward = one_number(reward)
            self.reward += reward
            self.rewards.append(reward)
            self.ended, self.success = bool(terminated or truncated), success(info)
            if watched:
                self._watch_observation(env.observation_space, seen)
                if not math.isfinite(reward):
                    self._fault("finite_rewards", f"the reward is {reward}")
                if fingerprint(earlier) != mark:
                    self._fault("fresh_observations", "the observation returned before it was overwritten")
            mark = fingerprint(seen)
            self.prints.append(f"{mark} {reward} {bool(terminated)} {bool(truncated)}")
            beat()

    def _watch_observation(self, space: Any, seen: Any) -> None:
        if device_of(seen) is not None:
            seen = each_array(to_numpy, seen)
        if "observations_in_space" not in self.faults and not space.contains(seen):
            self._fault("observations_in_space", _outside(space, seen, "observation"))

    def _fault(self, check_id: str, how: str) -> None:
        self.faults.setdefault(check_id, (self.steps, how))


def _outside(space: Any, value: Any, name: str) -> str:
    """Which part of a value is outside its space."""
    parts = getattr(space, "spaces", None)
    if isinstance(value, (dict, tuple)) and parts is not None and len(parts) == len(value):
        for key in value if isinstance(value, dict) else range(len(value)):
            if (isinstance(value, tuple) or key in parts) and not parts[key].contains(value[key]):
                return _outside(parts[key], value[key], f"{name}[{key!r}]")
    if holds_nan(value):
        return f"{name} holds a NaN"
    if hasattr(getattr(space, "low", None), "shape") and getattr(value, "shape", None) == space.low.shape:
        for index in zip(*((value < space.low) | (value > space.high)).nonzero(), strict=True):
            return (
                f"{name}{[int(i) for i in index]} is {value[index]:.6g}, outside "
                f"{space.low[index]:.6g} to {space.high[index]:.6g}"
            )
    if hasattr(value, "shape") and value.shape:
        return f"{name} is a {value.dtype} array of the shape {value.shape}, which is not in {space}"
    return f"{name} is {reprlib.repr(value)}, which is not in {space}"


def interference(make: Callable[[], Any], steps: int = 20) -> int | None:
    """The step at which an episode changes because another instance plays beside it; None if none does."""
    envs = [make(), make(), make()]
    taken: list[Any] = []

    def record(space: Any, _: Any) -> Any:
        taken.append(space.sample())
        return copy.deepcopy(taken[-1])

    def replay(space: Any, _: Any) -> Any:
        """A space that is a class attribute has one generator for all instances, so its samples differ."""
        sample = space.sample()  # still drawn, for an environment that samples its own space too
        return taken.pop(0) if taken else sample

    alone = Episode(envs[0], Script(0, act=record), steps, watched=False).play()
    scripts = (Script(0, act=replay), Script(1))
    pair = [Episode(env, script, steps, watched=False) for env, script in zip(envs[1:], scripts, strict=True)]
    for _ in range(steps + 1):
        for episode in pair:
            next(episode.turns, None)
    for env in envs:
        env.close()
    return alone.difference(pair[0])
