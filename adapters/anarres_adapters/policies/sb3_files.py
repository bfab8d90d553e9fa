"""Read Stable-Baselines3's files as plain data, without importing PyTorch, which takes seconds."""

import io
import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.spaces.fitting import SpaceMismatch

Normalize = Callable[[Any], Any]

_PLAIN = ("builtins", "collections", "copyreg", "gymnasium", "numpy")


class Unimported:
    """Replaces a class that is not imported; an instance holds the attributes that were saved."""

    origin = ""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in _PLAIN:
            return super().find_class(module, name)
        return type(name, (Unimported,), {"origin": f"{module}.{name}"})


def plain(content: bytes) -> Any:
    return _Unpickler(io.BytesIO(content)).load()


class _TensorUnpickler(pickle.Unpickler):
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._folder = archive.namelist()[0].partition("/")[0]
        super().__init__(io.BytesIO(archive.read(f"{self._folder}/data.pkl")))

    def find_class(self, module: str, name: str) -> Any:
        known = {"OrderedDict": OrderedDict, "_rebuild_tensor_v2": _view, "FloatStorage": "<f4"}
        if name not in known:
            raise pickle.UnpicklingError(f"{module}.{name} is not a float32 tensor")
        return known[name]

    def persistent_load(self, pid: Any) -> Any:
        import numpy as np

        _, dtype, key, *_ = pid
        return np.frombuffer(self._archive.read(f"{self._folder}/data/{key}"), dtype)


def _view(storage: Any, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any) -> Any:
    import numpy as np

    size = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage, offset * size, [stride * size for stride in strides])


def tensors(content: bytes) -> dict[str, Any]:
    """The arrays of a state dict that `torch.save` wrote."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return dict(_TensorUnpickler(archive).load())


def read_vecnormalize(path: str | None, space: Any) -> Normalize:
    """Applies saved `VecNormalize` statistics to a batch of observations. Rewards are never normalised."""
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
        raise SpaceMismatch(
            f"{name} is for observations of the shape {mean.shape}; the observation space is {space}"
        )
    return lambda batch: ((batch - mean) / deviation).clip(-limit, limit).astype("float32")
