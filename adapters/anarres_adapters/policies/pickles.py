"""Reading Stable-Baselines3's files as plain data, without importing PyTorch, which takes seconds."""

import io
import pickle
import zipfile
from collections import OrderedDict
from typing import Any

_PLAIN = ("builtins", "collections", "copyreg", "gymnasium", "numpy")


class Named:
    """Stands for a class that is not imported; an instance holds the attributes that were saved."""

    origin = ""

    def __init__(self, *_: Any, **__: Any) -> None:
        pass


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.partition(".")[0] in _PLAIN:
            return super().find_class(module, name)
        return type(name, (Named,), {"origin": f"{module}.{name}"})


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
