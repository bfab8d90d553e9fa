"""Where a store's files lie. Each is written whole and named after its content, so nothing needs a lock."""

import os
from pathlib import Path
from typing import Protocol

from anarres.common import files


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
