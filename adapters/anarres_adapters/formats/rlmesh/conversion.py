"""Environments that RLMesh allows and Gymnasium would not: with its own spaces, tensors or a bare `reset`."""

from collections.abc import Mapping
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.rollout.gym_env import is_gymnasium
from anarres_adapters.spaces.model import is_vector
from anarres_adapters.spaces.tensors import TENSOR_MAKERS, each_array, tensor_maker, to_numpy


def playable(env: Any) -> Any:
    if _is_several(env):
        raise AnarresError(
            "it is a vector of environments, whose resets cannot be seeded one by one. Have it make a "
            "single one, as with --env-kwargs '{\"num_envs\": 1}'"
        )
    return translated(env)


def translated(env: Any) -> Any:
    """One that takes and gives NumPy's arrays, in Gymnasium's spaces."""
    framework = getattr(getattr(env, "__dict__", {}).get("_bridge"), "name", None)
    own_spaces = any(
        hasattr(space, "to_gymnasium_space") for space in (env.observation_space, env.action_space)
    )
    if (
        (is_gymnasium(env) or is_vector(env) or _is_several(env))
        and not own_spaces
        and framework not in TENSOR_MAKERS
    ):
        return env
    return _Translated(env, framework)


def _is_several(env: Any) -> bool:
    return "num_envs" in vars(type(env)) | getattr(env, "__dict__", {}) and (env.num_envs or 1) > 1


class _Translated:
    def __init__(self, env: Any, framework: str | None) -> None:
        self.env, self.metadata, self.spec = env, getattr(env, "metadata", {}), getattr(env, "spec", None)
        self.unwrapped = getattr(env, "unwrapped", env)
        self.observation_space, self.action_space = (
            space.to_gymnasium_space() if hasattr(space, "to_gymnasium_space") else space
            for space in (env.observation_space, env.action_space)
        )
        self._to_tensor = tensor_maker(framework)

    def reset(self, *, seed: int | None = None) -> tuple[Any, Any]:
        result = self.env.reset(seed=seed)
        paired = isinstance(result, tuple) and len(result) == 2 and isinstance(result[1], Mapping)
        seen, info = result if paired else (result, {})
        return each_array(to_numpy, seen), info

    def step(self, action: Any) -> tuple[Any, ...]:
        scalar = getattr(action, "shape", None) == ()
        seen, *rest = self.env.step(action.item() if scalar else each_array(self._to_tensor, action))
        return each_array(to_numpy, seen), *rest

    def close(self) -> None:
        if hasattr(self.env, "close"):
            self.env.close()
