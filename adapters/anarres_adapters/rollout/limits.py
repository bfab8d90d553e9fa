"""Where an episode that has not ended is cut."""

from typing import Any

DEFAULT_CAP = 10_000
"""For an environment that declares no longer limit, since it may never end."""


def step_cap(env: Any, max_steps: int | None) -> int:
    """`max_steps` if it is given. Otherwise it ends no episode before a limit that `env` declares."""
    if max_steps is not None:
        return max_steps
    limits = [DEFAULT_CAP, getattr(getattr(env, "spec", None), "max_episode_steps", None)]
    while env is not None:
        own = getattr(env, "__dict__", {})
        limits += [own.get("_max_episode_steps"), getattr(env, "max_episode_steps", None)]
        env = own.get("env")
    return max(int(limit) for limit in limits if hasattr(limit, "__index__") and limit is not None)
