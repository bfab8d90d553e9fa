"""File digests, cached between runs by each file's `stat`. Losing the cache costs only time."""

import contextlib
import hashlib
import marshal
import os
import re
import stat
import threading
import time
import zlib
from functools import cached_property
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

    It is kept as one file in `home`, or only in memory if that is None. It is laid out in columns, since an
    object for each of 50,000 files would take most of a check's time.
    """

    def __init__(self, home: Path | None, folder: str = "") -> None:
        self._folder, self._has_changed, self._lock = folder, False, threading.Lock()
        self._path = home and home / hashlib.sha256(os.fsencode(f"{_FORMAT} {folder}")).hexdigest()[:16]
        self._names: list[str] = []
        self._stamps: list[int] = []
        self._states: list[str] = []
        self._unusual: dict[str, tuple[str, bool, bool]] = {}
        """The rest of a file's `Content`, unless it is the usual: its state, and neither flag."""
        with contextlib.suppress(OSError, EOFError, ValueError, TypeError):
            kept = memoryview(self._path.read_bytes() if self._path else b"")
            if kept[:4] == _checksum(kept[4:]):
                listing, self._stamps, self._states, self._unusual = marshal.loads(kept[4:])
                self._names = listing.split("\0") if listing else []

    def get(self, name: str) -> Content | None:
        """None unless it is a regular file."""
        path = f"{self._folder}/{name}" if self._folder else name
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        stamp = hash(_stamp_of(status))  # the hash of a tuple of integers is the same in every process
        with self._lock:
            if (row := self._rows.get(name)) is not None and self._stamps[row] == stamp:
                state = self._states[row]
                return Content(state, *self._unusual.get(name, (state, False, False)))
        # A second edit within the clock's tick would leave the stamp as it is.
        settled = is_settled(status, time.time_ns() - CLOCK_TICK)
        content = _read(path)
        if settled:
            self._put(name, stamp, content)
        return content

    def unchanged(self, names: list[str]) -> tuple[dict[str, str], dict[str, str], list[str]]:
        """The fast path for a large folder, given all its names.

        Returns the states and portable digests of the ordinary files that are cached, and the other names.
        """
        if names != self._names:
            self._arrange(names)
        others, descriptor = [], os.open(self._folder, os.O_RDONLY)
        try:
            for name, stamp in zip(names, self._stamps, strict=True):
                try:
                    if hash(_stamp_of(os.stat(name, dir_fd=descriptor))) != stamp:
                        others.append(name)
                except OSError:
                    others.append(name)
        finally:
            os.close(descriptor)
        states = dict(zip(names, self._states, strict=True))
        portable = states | {name: rest[0] for name, rest in self._unusual.items()}
        others = sorted({*others, *(name for name, rest in self._unusual.items() if rest[1] or rest[2])})
        for name in others:
            del states[name], portable[name]
        return states, portable, others

    def save(self) -> None:
        if self._path and self._has_changed:
            self._has_changed = False
            with self._lock:
                content = marshal.dumps(("\0".join(self._names), self._stamps, self._states, self._unusual))
            with contextlib.suppress(OSError):  # a read-only checkout works, only slower
                files.ignored_folder(self._path.parent.parent)
                files.write(self._path, _checksum(content) + content)

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {name: row for row, name in enumerate(self._names)}

    def _put(self, name: str, stamp: int, content: Content) -> None:
        with self._lock:
            row = self._rows.setdefault(name, len(self._names))
            at = slice(row, row + 1)  # past the end, this appends
            self._names[at], self._stamps[at], self._states[at] = [name], [stamp], [content.state]
            self._unusual[name] = content[1:]
            if content[1:] == (content.state, False, False):
                del self._unusual[name]
            self._has_changed = True

    def _arrange(self, names: list[str]) -> None:
        """Keep a row for each of `names`, in their order. No stamp matches a new one: no hash is -1."""
        rows = [self._rows.get(name) for name in names]
        self._stamps = [-1 if row is None else self._stamps[row] for row in rows]
        self._states = ["" if row is None else self._states[row] for row in rows]
        self._unusual = {name: self._unusual[name] for name in names if name in self._unusual}
        self._names, self._has_changed = list(names), True
        vars(self).pop("_rows", None)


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
    return Content(state, (portable if is_text else exact).hexdigest(), is_ours, is_lfs_pointer)
