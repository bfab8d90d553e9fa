"""The digests of a large folder, kept between runs in columns. Losing them costs only time.

A `Memo` spends several microseconds of Python on each file, which for 50,000 is most of a check.
"""

import contextlib
import hashlib
import marshal
import os
import stat
from collections.abc import Collection
from operator import attrgetter
from pathlib import Path

from anarres.common import files

MANY = 1000
"""The count of files from which a folder has a table."""
_FORMAT = 2
_stamp_of = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")


class StampTable:
    """A row for each of `names`, which holds while the file's stamp is the same."""

    def __init__(self, home: Path, folder: str, names: list[str]) -> None:
        self._path = home / hashlib.sha256(os.fsencode(f"{_FORMAT} {folder}")).hexdigest()[:16]
        self._names, self._listing = names, "\0".join(names)
        self._now = _stamps(folder, names)
        self._kept: list[int | None] = [None] * len(names)
        self._exact, self._portable = [""] * len(names), [""] * len(names)
        self._has_changed = False
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
            self._load()

    def stale_rows(self) -> list[int]:
        pairs = enumerate(zip(self._now, self._kept, strict=True))
        return [row for row, (now, kept) in pairs if now is None or now != kept]

    def put(self, row: int, exact: str, portable: str, is_settled: bool) -> None:
        self._exact[row], self._portable[row] = exact, exact if portable == exact else portable
        self._kept[row] = self._now[row] if is_settled else None
        self._has_changed = True

    def is_file(self, row: int) -> bool:
        return self._now[row] is not None

    def digests(self, without: Collection[str]) -> tuple[dict[str, str], dict[str, str]]:
        """The exact and the portable ones, by name."""
        exact = dict(zip(self._names, self._exact, strict=True))
        for name in without:
            del exact[name]
        if self._portable == self._exact:
            return exact, exact.copy()
        return exact, {
            name: sha for name, sha in zip(self._names, self._portable, strict=True) if name in exact
        }

    def save(self) -> None:
        if self._has_changed:
            with contextlib.suppress(OSError):  # a read-only checkout works, only slower
                files.ignored_folder(self._path.parent.parent)
                files.write(
                    self._path, marshal.dumps((self._listing, self._kept, self._exact, self._portable))
                )

    def _load(self) -> None:
        listing, *columns = marshal.loads(self._path.read_bytes())
        if any(len(column) != listing.count("\0") + 1 for column in columns):
            return
        if listing != self._listing:
            rows = {name: row for row, name in enumerate(listing.split("\0"))}
            # A new name takes some other row, whose stamp is not its own.
            columns = [[column[rows.get(name, 0)] for name in self._names] for column in columns]
            self._has_changed = True
        self._kept, self._exact, self._portable = columns


def _stamps(folder: str, names: list[str]) -> list[int | None]:
    """None for what is no regular file. The hash of a tuple of integers is the same in every process."""
    found: list[int | None] = []
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        for name in names:
            try:
                stamp = _stamp_of(os.stat(name, dir_fd=descriptor))
                found.append(hash(stamp) if stat.S_ISREG(stamp[0]) else None)
            except OSError:
                found.append(None)
    finally:
        os.close(descriptor)
    return found
