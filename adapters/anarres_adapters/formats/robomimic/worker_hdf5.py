"""In the worker: reading an HDF5 file without leaving it, and with the same result however it is stored.

This uses h5py's low-level identifiers, which cost a third of what its objects do.
"""

import functools
import json
import math
import os
import re
from collections.abc import Iterator
from typing import Any

from anarres_adapters.api.dataset import Unreadable
from anarres_adapters.api.problem import Problem
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.common.lfs import refuse_pointer
from anarres_adapters.worker.isolation import emit

DAMAGE = (OSError, RuntimeError, KeyError, ValueError, TypeError)
"""What h5py raises for a part of a file that it cannot read."""
MAX_DEPTH = 16
MAX_MEMBERS = 10_000
_HARD, _SOFT, _EXTERNAL = 0, 1, 64
MAX_STEP_BYTES = 256 << 20
MAX_COMPRESSION = 10_000
"""Ten times what gzip can reach. A few bytes may otherwise declare an array that takes years to read."""
_BLOCK, _LARGEST_BLOCK = 4 << 20, 64 << 20
_NUMERIC = "biuf"
_types: dict[bytes, tuple[str, Any, Any]] = {}
_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_TRUNCATED = "is truncated, as after an interrupted copy or recording. Copy or record it again."
# By the words of the HDF5 library, which gives all of these one class.
_LOCKS = {
    "unable to lock file.*errno = (11|35)": (
        "is locked by a program that is writing it. Wait for that to finish, or stop it."
    ),
    "already open for write": (
        "is locked: a program is writing it, or died while it did. Wait for it to finish; if none is "
        "running, `h5clear -s` on the file lifts the lock."
    ),
    "unable to lock file": (
        "lies on a file system that cannot lock files. Set HDF5_USE_FILE_LOCKING=FALSE, or move it."
    ),
}
_CAUSES = {
    "truncated file": _TRUNCATED,
    "signature not found": "is not an HDF5 file. Name the dataset as the manifest's uri.",
}


def open_dataset(path: str) -> Any:
    import h5py

    name = os.path.basename(path)
    if not os.path.isfile(path):
        raise AnarresError(f"{name} is missing, or is not a regular file. Fetch the dataset.")
    try:
        return h5py.File(path, "r")
    except PermissionError:
        raise AnarresError(f"{name} may not be read by this user. Change its permissions.") from None
    except DAMAGE as error:
        refuse_pointer(path)
        raise AnarresError(f"{name} {_cause(path, error)}") from None


def _cause(path: str, error: Exception) -> str:
    with open(path, "rb") as file:
        start = file.read(128)
    ends_in_superblock = len(start) < 128 and _SIGNATURE.startswith(start[:8])
    known = _LOCKS | ({"": _TRUNCATED} if ends_in_superblock else _CAUSES)
    cause = next((cause for words, cause in known.items() if re.search(words, str(error), re.I)), None)
    return cause or f"is damaged ({reason(error)}). Restore it from a copy."


def reason(error: Exception) -> str:
    """The library's innermost cause, less the details that differ from run to run."""
    text = str(error.args[-1] if error.args else error)
    inner = text.partition("(")[2].removesuffix(")") or text
    return re.split(r": time =|: /| \(/", inner)[0]


def decoded(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def links(group: Any) -> dict[bytes, int]:
    """The kind of each link in a group, in order of name."""
    found: dict[bytes, int] = {}
    group.links.iterate(lambda name, info: found.__setitem__(name, info.type), info=True)
    return found


def member(group: Any, name: bytes, kind: int, key: str) -> Any:
    """The group or array that a link leads to, or a `Problem` that calls it `key`."""
    import h5py

    if kind not in (_HARD, _SOFT):
        target = decoded(group.links.get_val(name)[0]) if kind == _EXTERNAL else ""
        return _outside(key, "links to", target)
    try:
        found = h5py.h5o.open(group, name, _one_link() if kind == _SOFT else None)
        # An array that lies in one piece in this file has an offset, which is far quicker to ask for.
        if isinstance(found, h5py.h5d.DatasetID) and not found.get_offset():
            return _stored_outside(found, key) or found
    except DAMAGE as error:
        if kind == _SOFT:
            target = decoded(group.links.get_val(name))
            return Problem("self_contained", f"`{key}` links to `{target}`, which is absent or a link itself")
        return unreadable(key, error)
    return found


def unreadable(key: str, error: Exception) -> Problem:
    cause = reason(error)
    if "plugin" in str(error) or "filter" in cause:
        cause += "; it is damaged, or its compression needs `pip install hdf5plugin`"
    return Problem("readable", f"`{key}` cannot be read ({cause})")


@functools.cache
def _one_link() -> Any:
    """Lets a soft link be followed, but no further link on its way, which might be an external one."""
    import h5py

    access = h5py.h5p.create(h5py.h5p.LINK_ACCESS)
    access.set_nlinks(1)
    return access


def _stored_outside(array: Any, key: str) -> Problem | None:
    import h5py

    creation = array.get_create_plist()
    if creation.get_external_count():
        return _outside(key, "is stored in", decoded(creation.get_external(0)[0]))
    if creation.get_layout() == h5py.h5d.VIRTUAL:
        # Even one whose sources are in this file ("."), since their paths may pass through any link.
        files = {creation.get_virtual_filename(index) for index in range(creation.get_virtual_count())}
        return _outside(key, "is a virtual array over", max(files, default=""))
    return None


def _outside(key: str, relation: str, target: str) -> Problem:
    name = os.path.basename(target).strip(".")
    place = f"`{name}`, outside the file" if name else "data elsewhere"
    return Problem("self_contained", f"`{key}` {relation} {place}, and was not followed")


def contents(top: Any, name: str, start: str = "") -> Iterator[tuple[str, Any]]:
    """Each array and group under a group, or the `Problem` in its place, keyed by `start` and its path."""
    import h5py

    waiting, count = [(top, start)], 0
    while waiting:
        group, prefix = waiting.pop()
        for link, kind in links(group).items():
            key = prefix + decoded(link)
            found, count = member(group, link, kind, key), count + 1
            if count > MAX_MEMBERS or prefix.count("/") > MAX_DEPTH:
                raise AnarresError(
                    f"`{name}` has over {MAX_MEMBERS:,} members or {MAX_DEPTH} levels of groups, as when "
                    "a link leads back to a group above it. Remove that link."
                )
            if isinstance(found, h5py.h5g.GroupID):
                waiting.append((found, f"{key}/"))
            if not isinstance(found, h5py.h5t.TypeID):
                yield key, found


class Hdf5Array:
    __slots__ = ("_dtype", "_id", "_memory_type", "_size", "key", "kind", "shape")

    def __init__(self, key: str, identifier: Any) -> None:
        stored = identifier.get_type()
        encoded = stored.encode()
        if encoded not in _types:
            _types[encoded] = _type_of(stored.dtype)
        self.kind, self._dtype, self._memory_type = _types[encoded]
        self.key, self._id = key, identifier
        shape = identifier.shape
        self.shape: tuple[int, ...] = (0,) if shape is None else shape
        self._size = math.prod(self.shape) * self._dtype.itemsize
        if self._size > MAX_STEP_BYTES:
            if self._size > MAX_STEP_BYTES * math.prod(self.shape[:1]):
                raise ValueError(f"one step of it is over the limit of {MAX_STEP_BYTES >> 20} MiB")
            if self._size > MAX_COMPRESSION * identifier.get_storage_size():
                raise ValueError(f"it declares {self._size:,} bytes and stores next to none")

    def blocks(self) -> Iterator[tuple[int, Any]]:
        try:
            yield from self._blocks()
        except DAMAGE as error:
            raise Unreadable(unreadable(self.key, error).message) from None

    def hashable(self, block: Any) -> Any:
        """Text and records go by value: their bytes hold padding or addresses."""
        if block.dtype.kind in _NUMERIC:
            return block
        return "".join(f"{json.dumps(plain(item))}," for item in block.ravel()).encode()

    def _blocks(self) -> Iterator[tuple[int, Any]]:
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
