"""In the worker: opening a dataset read-only, or saying why it does not open."""

import os
import re
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.common.lfs import refuse_pointer

DAMAGE = (OSError, RuntimeError, KeyError, ValueError, TypeError)
"""What h5py raises for a part of a file that it cannot read."""

_SIGNATURE = b"\x89HDF\r\n\x1a\n"
_TRUNCATED = "is truncated, as after an interrupted copy or recording. Copy or record it again."
# By the words of the HDF5 library, which gives all of these one class.
_CAUSES = {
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
    cause = next((cause for words, cause in _CAUSES.items() if re.search(words, str(error), re.I)), None)
    ends_in_superblock = len(start) < 128 and _SIGNATURE.startswith(start[:8])
    if ends_in_superblock and "lock" not in (cause or ""):
        return _TRUNCATED
    return cause or f"is damaged ({reason(error)}). Restore it from a copy."


def reason(error: Exception) -> str:
    """The library's innermost cause, less the details that differ from run to run."""
    text = str(error.args[-1] if error.args else error)
    inner = text.partition("(")[2].removesuffix(")") or text
    return re.split(r": time =|: /| \(/", inner)[0]
