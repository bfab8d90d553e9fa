"""The `Env` for anything with Gymnasium's `reset` and `step`."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

from anarres_adapters.api.env import AGENT, Env, Step, Task
from anarres_adapters.envelope.runtime import framework_versions
from anarres_adapters.rollout.values import leaves
from anarres_adapters.spaces.tensors import device_of, to_tensors_like

_new_step = tuple.__new__  # three times as fast as `Step(...)`, which shows in a quick environment
_SKIPPED_WRAPPERS = ("TimeLimit", "OrderEnforcing")


class GymEnv(Env):
    """Steps skip Gymnasium's outermost counting wrappers, whose time limit is applied here."""

    def __init__(self, env: Any) -> None:
        self._env, self._step, self._steps_left = env, env.step, -1
        layers = list(_layers(env))
        limits = [getattr(getattr(env, "spec", None), "max_episode_steps", None)]
        for layer in layers:
            own = getattr(layer, "__dict__", {})
            limits += [own.get("_max_episode_steps"), getattr(layer, "max_episode_steps", None)]
        self.step_limit = max((int(n) for n in limits if n and hasattr(n, "__index__")), default=None)
        with suppress(StopIteration, TypeError, ValueError):
            declared = next(layer.reward_range for layer in layers if hasattr(layer, "reward_range"))
            self.reward_range = tuple(map(float, declared))

    @property
    def native(self) -> Any:
        return self._env

    def reset(self, task: Task) -> Step:
        observation, info = self._env.reset(seed=task["reset_seed"])
        inner, limits = self._env, []
        while type(inner).__name__ in _SKIPPED_WRAPPERS and type(inner).__module__.startswith("gymnasium."):
            if type(inner).__name__ == "TimeLimit":
                limits.append(inner._max_episode_steps)
            inner = inner.env
        self._step, self._steps_left = inner.step, min(limits, default=-1)
        if device_of(observation) is not None:
            self._step = lambda action: inner.step(to_tensors_like(action, observation))
        return Step(observation, {}, False, False, *_read(info), info)

    def step(self, action: Any) -> Step:
        observation, reward, terminated, truncated, info = self._step(action)
        self._steps_left -= 1
        if not self._steps_left:
            truncated = True
        success, mask = (None, None) if type(info) is dict and not info else _read(info)
        fields = (observation, {AGENT: reward}, terminated, truncated, success, mask, info, AGENT)
        return _new_step(Step, fields)

    def close(self) -> None:
        self._env.close()


def is_gymnasium(env: Any) -> bool:
    return any(base.__module__ == "gymnasium.core" for base in type(env).__mro__)


def loads_plugins() -> bool:
    """Whether `import gymnasium` also imports packages that register ids, as it does before 1.0."""
    if not framework_versions().get("gymnasium", "0.").startswith("0."):
        return False
    from importlib.metadata import entry_points

    return bool(entry_points(group="gymnasium.envs"))


def _layers(env: Any) -> Iterator[Any]:
    """The wrappers, outermost first, and then the environment."""
    while env is not None:
        yield env
        env = getattr(env, "__dict__", {}).get("env")


def _read(info: Any) -> tuple[bool | None, Any]:
    """The success and the action mask that an `info` holds under the customary keys."""
    if type(info) is not dict and not isinstance(info, Mapping):
        return None, None
    said = info.get("is_success", info.get("success", info))
    return None if said is info else _one_flag(said), info.get("action_mask")


def _one_flag(value: Any) -> bool | None:
    found = [value] if isinstance(value, (bool, float)) else list(leaves(value))
    return bool(found[0]) if len(found) == 1 and math.prod(getattr(found[0], "shape", ())) == 1 else None
