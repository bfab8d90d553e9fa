"""File digests, cached between runs by each file's `stat`. Losing the cache costs only time."""

import contextlib
import hashlib
import marshal
import os
import re
import stat
import time
import zlib
from collections.abc import Iterable
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from anarres.common import files
from anarres_adapters.api.protocol import EXECUTABLE
from anarres_adapters.common.lfs import MAX_POINTER_SIZE, is_pointer

CLOCK_TICK = 20_000_000
"""Nanoseconds by which a file's timestamp may lag the clock."""
_SECOND = 1_000_000_000
_CHUNK = 1 << 20
_FORMAT = 3
_OUR_OUTPUT = re.compile(rb'^\s*\{\s*"schema_version": ?"anarres\.|name="generator" content="anarres-ci"')
_stamp_of = attrgetter("st_mode", "st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")

_Row = tuple[int, str, str, bool, bool]
"""The hash of a file's stamp, which is the same in every process, and the fields of its `Content`."""


class Content(NamedTuple):
    state: str
    """The hex SHA-256 of the bytes, with a mark if the file is executable."""
    portable: str
    """The SHA-256 with CRLF read as LF in a text file, so that it does not depend on the checkout."""
    is_our_output: bool
    is_lfs_pointer: bool

    @property
    def exact(self) -> str:
        return self.state.removesuffix(EXECUTABLE)


def is_settled(status: os.stat_result, moment: int) -> bool:
    """Whether a file last changed before `moment`, by its change time, which no program can set back."""
    whole_seconds = status.st_ctime_ns % _SECOND == 0  # a file system that keeps nothing finer
    return status.st_ctime_ns < moment - (2 * _SECOND if whole_seconds else 0)


class StatCache:
    """The digests of the files below `folder`, by name from it. Without a folder, names are absolute paths.

    It is kept as one file in `home`, or only in memory if that is None.
    """

    def __init__(self, home: Path | None, folder: str = "") -> None:
        self._folder, self._has_changed = folder, False
        self._path = home and home / hashlib.sha256(os.fsencode(f"{_FORMAT} {folder}")).hexdigest()[:16]
        self._rows: dict[str, _Row] = {}
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
            kept = memoryview(self._path.read_bytes() if self._path else b"")
            if kept[:4] == _checksum(kept[4:]):
                self._rows = marshal.loads(kept[4:])

    def get(self, name: str) -> Content | None:
        """None unless it is a regular file."""
        path = f"{self._folder}/{name}" if self._folder else name
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        stamp, row = hash(_stamp_of(status)), self._rows.get(name)
        if row and row[0] == stamp:
            return Content(*row[1:])
        # A second edit within the clock's tick would leave the stamp as it is.
        settled = is_settled(status, time.time_ns() - CLOCK_TICK)
        content = _read(path)
        if settled:
            self._rows[name], self._has_changed = (stamp, *content), True
        return content

    def unchanged(self, names: Iterable[str]) -> tuple[dict[str, str], dict[str, str], list[str]]:
        """The fast path for a large folder, which forgets all other names.

        Returns the states and portable digests of the ordinary files that are cached, and the other names.
        """
        states, portable, others = {}, {}, []
        rows, descriptor = self._rows, os.open(self._folder, os.O_RDONLY)
        try:
            for name in names:
                try:
                    stamp, state, digest, is_our_output, is_lfs_pointer = rows[name]
                    is_same = stamp == hash(_stamp_of(os.stat(name, dir_fd=descriptor)))
                except (KeyError, OSError):
                    is_same = False
                if is_same and not (is_our_output or is_lfs_pointer):
                    states[name], portable[name] = state, digest
                else:
                    others.append(name)
        finally:
            os.close(descriptor)
        if len(rows) > len(states) + len(others):
            self._rows = {name: rows[name] for name in (*states, *others) if name in rows}
            self._has_changed = True
        return states, portable, others

    def save(self) -> None:
        if self._path and self._has_changed:
            self._has_changed = False
            content = marshal.dumps(dict(self._rows))
            with contextlib.suppress(OSError):  # a read-only checkout works, only slower
                files.ignored_folder(self._path.parent.parent)
                files.write(self._path, _checksum(content) + content)


def _checksum(content: bytes | memoryview) -> bytes:
    return zlib.crc32(content).to_bytes(4, "big")


def _read(path: str) -> Content:
    exact, portable = hashlib.sha256(), hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        chunk = file.read(8000)
        is_text = b"\0" not in chunk  # git's own test
        is_ours = is_text and _OUR_OUTPUT.search(chunk, 0, 300) is not None
        is_lfs_pointer = len(chunk) <= MAX_POINTER_SIZE and is_pointer(chunk)
        held = b""
        while chunk:
            exact.update(chunk)
            if is_text:
                text = (held + chunk).replace(b"\r\n", b"\n")
                held = b"\r" if text.endswith(b"\r") else b""
                portable.update(text.removesuffix(held))
            chunk = file.read(_CHUNK)
        portable.update(held)
        is_executable = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR)
    state = exact.hexdigest() + EXECUTABLE * is_executable
    portable_digest = (portable if is_text else exact).hexdigest()
    # One string where they are equal, which a table then holds once.
    return Content(state, state if state == portable_digest else portable_digest, is_ours, is_lfs_pointer)
