"""A store that several machines share, in any file system that fsspec knows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from anarres.errors import AnarresError
from anarres.store.backend import Backend, Folder
from anarres.terminal import note


def backend(url: str, root: Path) -> Backend:
    """For a URL such as `s3://bucket/prefix`, or a folder's path from `root`."""
    path = url.removeprefix("file://")
    return Remote(url) if "://" in path else Folder(root / os.path.expanduser(path))


class Remote:
    """An object appears whole or not at all; where it may not, its digest gives it away."""

    def __init__(self, url: str) -> None:
        import fsspec

        # The rest of a URL may hold a password.
        self._protocol = url.partition("://")[0]
        self._has_failed = self._is_unreachable = False
        try:
            self.files, top = fsspec.url_to_fs(url, use_listings_cache=False)
        except (ImportError, ValueError, OSError) as error:
            raise AnarresError(
                f"the store at {self._protocol}://… cannot be opened: {str(error).rstrip('.')}. "
                "Install that file system's package, or correct the `store` setting or ANARRES_STORE."
            ) from None
        self.top: str = top.rstrip("/")

    def read(self, name: str) -> bytes:
        with self._reporting():
            return bytes(self.files.cat_file(f"{self.top}/{name}"))

    def write(self, name: str, content: bytes) -> None:
        path = f"{self.top}/{name}"
        with self._reporting(absence_is_fine=False):
            try:
                self.files.pipe_file(path, content)
            except FileNotFoundError:  # a file system with real folders; on S3 this could create a bucket
                if self.files.async_impl:
                    raise
                self.files.makedirs(path.rpartition("/")[0], exist_ok=True)
                self.files.pipe_file(path, content)

    def remove(self, name: str) -> None:
        with self._reporting():
            self.files.rm_file(f"{self.top}/{name}")

    def list(self, folder: str) -> list[str]:
        with self._reporting():
            return [path.rpartition("/")[2] for path in self.files.ls(f"{self.top}/{folder}", detail=False)]

    @contextmanager
    def _reporting(self, absence_is_fine: bool = True) -> Iterator[None]:
        """To the store any failure is a miss, which nobody would notice. Each client has its own errors."""
        if self._is_unreachable:
            raise OSError("the store cannot be reached")
        try:
            yield
        except Exception as error:
            if not (absence_is_fine and isinstance(error, FileNotFoundError)):
                if not self._has_failed:
                    note(f"warning: the {self._protocol} store fails, so work may be done again: {error}")
                self._has_failed = True
                # Otherwise each of hundreds of look-ups would sit through the client's retries.
                self._is_unreachable = not isinstance(error, (PermissionError, FileNotFoundError))
            raise error if isinstance(error, OSError) else OSError(str(error)) from None
