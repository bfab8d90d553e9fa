"""In the worker: the values of arrays and attributes, the same however they are stored."""

import json
import math
from collections.abc import Iterator
from typing import Any

from anarres_adapters.formats.robomimic.links import decoded
from anarres_adapters.worker.isolation import emit

MAX_STEP_BYTES = 256 << 20
MAX_COMPRESSION = 10_000
"""Ten times what gzip can reach. A few bytes may otherwise declare an array that takes years to read."""
_BLOCK, _LARGEST_BLOCK = 4 << 20, 64 << 20
_NUMERIC = "biuf"
_types: dict[bytes, tuple[str, Any, Any]] = {}


class Array:
    """`kind` is a NumPy name such as `float32` whatever the byte order, or `text`, or `other`."""

    __slots__ = ("_dtype", "_id", "_memory_type", "_size", "kind", "shape")

    def __init__(self, identifier: Any) -> None:
        stored = identifier.get_type()
        encoded = stored.encode()
        if encoded not in _types:
            _types[encoded] = _type_of(stored.dtype)
        self.kind, self._dtype, self._memory_type = _types[encoded]
        self._id = identifier
        shape = identifier.shape
        self.shape: tuple[int, ...] = (0,) if shape is None else shape
        self._size = math.prod(self.shape) * self._dtype.itemsize
        if self._size > MAX_STEP_BYTES:
            if self._size > MAX_STEP_BYTES * math.prod(self.shape[:1]):
                raise ValueError(f"one step of it is over the limit of {MAX_STEP_BYTES >> 20} MiB")
            if self._size > MAX_COMPRESSION * identifier.get_storage_size():
                raise ValueError(f"it declares {self._size:,} bytes and stores next to none")

    def blocks(self) -> Iterator[tuple[int, Any]]:
        """The values a few megabytes at a time, each block with the number of its first step."""
        import h5py
        import numpy as np

        if not self._size:
            return
        if self._memory_type is not None and self._size <= _BLOCK:
            block = np.empty(self.shape or (1,), self._dtype)
            self._id.read(h5py.h5s.ALL, h5py.h5s.ALL, block, self._memory_type)
            yield 0, block
            return
        array = h5py.Dataset(self._id)
        if not self.shape:
            yield 0, np.array([array[()]])
            return
        step = self._size // self.shape[0]
        # Whole chunks where they fit, or each would be decompressed once for every block that crosses it.
        chunk = array.chunks[0] if array.chunks else 1
        rows = max(1, min(max(1, _BLOCK // (step * chunk)) * chunk, _LARGEST_BLOCK // step))
        for first in range(0, self.shape[0], rows):
            block = array[first : first + rows]
            yield first, block if self._memory_type is None else block.astype(self._dtype, copy=False)
            emit(None)


def _type_of(dtype: Any) -> tuple[str, Any, Any]:
    import h5py

    if dtype.kind not in _NUMERIC:
        return "text" if h5py.check_string_dtype(dtype) else "other", dtype, None
    native = dtype.newbyteorder("=")
    return native.name, native, h5py.h5t.py_create(native)


def content(block: Any) -> Any:
    """What to hash of a block. Text and records go by value: their bytes hold padding or addresses."""
    if block.dtype.kind in _NUMERIC:
        return block
    return "".join(f"{json.dumps(plain(item))}," for item in block.ravel()).encode()


def plain(value: Any) -> Any:
    """An attribute or an item as JSON, with text the same whether it was stored as bytes or not."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    if isinstance(value, bytes):
        return decoded(value)
    if isinstance(value, str):
        return decoded(value.encode(errors="surrogateescape"))
    return value if isinstance(value, (int, float)) else str(value)


def attributes(holder: Any, *only: str) -> dict[str, Any]:
    import h5py

    found = h5py.HLObject(holder).attrs
    return {plain(name): plain(found[name]) for name in found if not only or name in only}


def count(group: Any, name: bytes) -> Any:
    """An attribute that should be one whole number, read without the cost of h5py's objects."""
    import h5py
    import numpy as np

    attribute = h5py.h5a.open(group, name)
    if attribute.shape != () or attribute.get_type().get_class() != h5py.h5t.INTEGER:
        return attributes(group, decoded(name))[decoded(name)]
    number = np.empty((), np.int64)
    attribute.read(number, h5py.h5t.NATIVE_INT64)
    return int(number)
