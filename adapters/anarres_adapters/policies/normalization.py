"""Applying saved `VecNormalize` statistics to batches of observations. Rewards are never normalised."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.policies.pickles import plain
from anarres_adapters.policies.policy import Misfit

Normalize = Callable[[Any], Any]


def read(path: str | None, space: Any) -> Normalize:
    if path in (None, "none"):
        return _unchanged
    file = Path(str(path))
    content = file.read_bytes()
    try:
        saved = plain(content)
        statistics = saved.obs_rms if saved.norm_obs else None
    except Exception as error:  # unpickling can raise anything
        raise AnarresError(
            f"{file.name} holds no VecNormalize statistics ({error}). Give the file that its `save` wrote."
        ) from None
    if statistics is None:
        return _unchanged
    if not isinstance(statistics, dict):
        return _scaling(saved, statistics, space, file.name)
    spaces = getattr(space, "spaces", {})
    parts = {key: _scaling(saved, part, spaces.get(key), file.name) for key, part in statistics.items()}
    return lambda batch: {key: parts.get(key, _unchanged)(value) for key, value in batch.items()}


def _unchanged(batch: Any) -> Any:
    return batch


def _scaling(saved: Any, statistics: Any, space: Any, name: str) -> Normalize:
    mean, deviation, limit = statistics.mean, (statistics.var + saved.epsilon) ** 0.5, saved.clip_obs
    if mean.shape != getattr(space, "shape", None):
        raise Misfit(
            f"{name} is for observations of the shape {mean.shape}; the observation space is {space}"
        )
    return lambda batch: ((batch - mean) / deviation).clip(-limit, limit).astype("float32")
