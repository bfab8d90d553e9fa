"""Git LFS pointers, which a clone without LFS holds in place of large files."""

import os

from anarres_adapters.common.errors import AnarresError

_START = b"version https://git-lfs.github.com/spec/"
MAX_POINTER_SIZE = 1024


def is_pointer(start: bytes) -> bool:
    """By a file's first bytes."""
    return start.removeprefix(b"\xef\xbb\xbf").startswith(_START)


def refuse_pointer(path: str) -> None:
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        start = file.read(64)
    if is_pointer(start):
        raise AnarresError(
            f"{os.path.basename(path)} is a Git LFS pointer, not the file itself. "
            "Run `git lfs install` and `git lfs pull`; in CI, check out with `lfs: true`."
        )
