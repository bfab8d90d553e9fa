"""Where a store's files are kept: a local folder, or any file system that fsspec knows.

Each file is written atomically and named after its content, so nothing needs a lock.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Protocol

from anarres.common import files
from anarres.common.terminal import note
from anarres.errors import AnarresError


class Backend(Protocol):
    """Names are POSIX paths from the store's top. A failure is an `OSError`."""

    def read(self, name: str) -> bytes: ...

    def write(self, name: str, content: bytes) -> None: ...

    def remove(self, name: str) -> None: ...

    def list(self, folder: str) -> list[str]:
        """The bare names in a folder."""


class Folder:
    def __init__(self, top: Path) -> None:
        self._top = top

    def read(self, name: str) -> bytes:
        with open(f"{self._top}/{name}", "rb") as file:
            return file.read()

    def write(self, name: str, content: bytes) -> None:
        files.ignored_folder(self._top)
        files.write(self._top / name, content)

    def remove(self, name: str) -> None:
        os.unlink(f"{self._top}/{name}")

    def list(self, folder: str) -> list[str]:
        return [name for name in os.listdir(f"{self._top}/{folder}") if not name.startswith(".")]


_BACKOFF_SECONDS = 30


def open_backend(url: str, root: Path) -> Backend:
    """For a URL such as `s3://bucket/prefix`, or a folder's path from `root`."""
    path = url.removeprefix("file://")
    return Remote(url) if "://" in path else Folder(root / os.path.expanduser(path))


class Remote:
    """A store that several machines share. A partly written object fails its digest, and so is a miss."""

    def __init__(self, url: str) -> None:
        import fsspec

        # The rest of a URL may hold a password.
        self._protocol = url.partition("://")[0]
        self._warned = threading.Lock()
        self._backoff_until = 0.0
        try:
            self._files, top = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError, OSError) as error:
            raise AnarresError(
                f"the store at {self._protocol}://… cannot be opened: {str(error).rstrip('.')}. "
                "Install that file system's package, or correct the `store` setting or ANARRES_STORE."
            ) from None
        self._top: str = top.rstrip("/")

    def read(self, name: str) -> bytes:
        with self._reporting():
            return bytes(self._files.cat_file(f"{self._top}/{name}"))

    def write(self, name: str, content: bytes) -> None:
        path = f"{self._top}/{name}"
        with self._reporting(absence_is_fine=False):
            try:
                self._files.pipe_file(path, content)
            except FileNotFoundError:  # a file system with real folders; on S3 this could create a bucket
                if self._files.async_impl:
                    raise
                self._files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self._files.pipe_file(path, content)

    def remove(self, name: str) -> None:
        with self._reporting():
            self._files.rm_file(f"{self._top}/{name}")

    def list(self, folder: str) -> list[str]:
        with self._reporting():
            return [path.rpartition("/")[2] for path in self._files.ls(f"{self._top}/{folder}", detail=False)]

    @contextmanager
    def _reporting(self, absence_is_fine: bool = True) -> Iterator[None]:
        """To the store any failure is a miss, which nobody would notice. Each client has its own errors."""
        if time.monotonic() < self._backoff_until:
            raise OSError("the store cannot be reached")
        try:
            yield
        except Exception as error:
            if not (absence_is_fine and isinstance(error, FileNotFoundError)):
                if self._warned.acquire(blocking=False):
                    note(f"warning: the {self._protocol} store fails, so work may be done again: {error}")
                # Otherwise each of hundreds of look-ups would sit through the client's retries.
                if not isinstance(error, (PermissionError, FileNotFoundError)):
                    self._backoff_until = time.monotonic() + _BACKOFF_SECONDS
            raise error if isinstance(error, OSError) else OSError(str(error)) from None
