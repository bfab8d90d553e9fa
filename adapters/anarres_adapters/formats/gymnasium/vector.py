"""In the worker: ids that have only a `vector_entry_point`."""

from collections.abc import Mapping
from typing import Any

from anarres_adapters.common.errors import AnarresError


def is_vector_only(spec: Any) -> bool:
    return spec.entry_point is None and getattr(spec, "vector_entry_point", None) is not None


def make_vector(spec: Any, **kwargs: Any) -> Any:
    """With the registered `num_envs`, or else one."""
    import dataclasses

    import gymnasium

    kwargs = {"num_envs": 1} | spec.kwargs | kwargs
    count = kwargs.pop("num_envs")
    if hasattr(gymnasium, "VectorizeMode"):
        return gymnasium.make_vec(dataclasses.replace(spec, kwargs=kwargs), count)
    # Before 1.0 the mode has another name, and the registered arguments are not passed on.
    return gymnasium.make_vec(spec, count, "custom", vector_kwargs=kwargs)


class SingleEnv:
    """A vector of one, played as an ordinary environment."""

    def __init__(self, spec: Any, **kwargs: Any) -> None:
        self.env = make_vector(spec, **kwargs | {"num_envs": 1})
        if self.env.num_envs != 1:
            raise AnarresError(
                f"asked for one environment, its `vector_entry_point` made {self.env.num_envs}, whose resets "
                "cannot be seeded one by one. Have it follow `num_envs`, or register an `entry_point` too"
            )
        self.unwrapped, self.metadata, self.spec = self.env.unwrapped, self.env.metadata, spec
        self.observation_space = self.env.single_observation_space
        self.action_space = self.env.single_action_space

    def reset(self, *, seed: int | None = None) -> tuple[Any, Any]:
        obs, info = self.env.reset(seed=seed)
        return _first(obs), _first_info(info)

    def step(self, action: Any) -> tuple[Any, ...]:
        obs, reward, terminated, truncated, info = self.env.step(_batched(action))
        obs, info = _first(obs), _first_info(info)
        # One that resets within the step that ends an episode keeps that step's results in `info`.
        obs = info.get("final_obs", info.get("final_observation", obs))
        return obs, float(reward[0]), bool(terminated[0]), bool(truncated[0]), info.get("final_info", info)

    def close(self) -> None:
        self.env.close()


def _first(batch: Any) -> Any:
    if isinstance(batch, Mapping):
        return {key: _first(part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return batch[0] if isinstance(batch[0], str) else tuple(map(_first, batch))
    first = batch[0]
    return first.copy() if hasattr(first, "copy") else first  # vectors reuse their buffers


def _first_info(info: Mapping[str, Any]) -> dict[str, Any]:
    """`info["_name"]` says which environments have a value for `name`."""
    return {
        key: _first_info(part) if isinstance(part, Mapping) else part[0] if getattr(part, "ndim", 0) else part
        for key, part in info.items()
        if not str(key).startswith("_") and info.get(f"_{key}", [True])[0]
    }


def _batched(action: Any) -> Any:
    import numpy as np

    if isinstance(action, Mapping):
        return {key: _batched(part) for key, part in action.items()}
    if isinstance(action, tuple):
        return tuple(map(_batched, action))
    return (action,) if isinstance(action, str) else np.asarray(action)[None]
