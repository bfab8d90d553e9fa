"""In the worker: walking an HDF5 file without leaving it.

Everything here uses h5py's low-level identifiers, which cost a third of what its objects do.
"""

import functools
import os
from collections.abc import Iterator
from typing import Any, NamedTuple

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic.opening import DAMAGE, reason

MAX_DEPTH = 16
MAX_MEMBERS = 10_000
_HARD, _SOFT, _EXTERNAL = 0, 1, 64


class Fault(NamedTuple):
    """Something wrong, and the check that reports it."""

    check_id: str
    text: str


def decoded(name: bytes) -> str:
    return name.decode(errors="backslashreplace")


def links(group: Any) -> dict[bytes, int]:
    """The kind of each link in a group, in order of name."""
    found: dict[bytes, int] = {}
    group.links.iterate(lambda name, info: found.__setitem__(name, info.type), info=True)
    return found


def member(group: Any, name: bytes, kind: int, key: str) -> Any:
    """The group or array that a link leads to, or a `Fault` that calls it `key`."""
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
            return Fault("self_contained", f"`{key}` links to `{target}`, which is absent or a link itself")
        return unreadable(key, error)
    return found


def unreadable(key: str, error: Exception) -> Fault:
    cause = reason(error)
    if "plugin" in str(error) or "filter" in cause:
        cause += "; it is damaged, or its compression needs `pip install hdf5plugin`"
    return Fault("readable", f"`{key}` cannot be read ({cause})")


@functools.cache
def _one_link() -> Any:
    """Lets a soft link be followed, but no further link on its way, which might be an external one."""
    import h5py

    access = h5py.h5p.create(h5py.h5p.LINK_ACCESS)
    access.set_nlinks(1)
    return access


def _stored_outside(array: Any, key: str) -> Fault | None:
    import h5py

    creation = array.get_create_plist()
    if creation.get_external_count():
        return _outside(key, "is stored in", decoded(creation.get_external(0)[0]))
    if creation.get_layout() == h5py.h5d.VIRTUAL:
        # Even one whose sources are in this file ("."), since their paths may pass through any link.
        files = {creation.get_virtual_filename(index) for index in range(creation.get_virtual_count())}
        return _outside(key, "is a virtual array over", max(files, default=""))
    return None


def _outside(key: str, relation: str, target: str) -> Fault:
    name = os.path.basename(target).strip(".")
    place = f"`{name}`, outside the file" if name else "data elsewhere"
    return Fault("self_contained", f"`{key}` {relation} {place}, and was not followed")


def contents(top: Any, name: str, start: str = "") -> Iterator[tuple[str, Any]]:
    """Each array and group under a group, or the `Fault` in its place, by `start` and its path from there."""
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
