"""Small values that are cached between runs, in one JSON file. Losing it costs only time."""

import contextlib
import json
from pathlib import Path
from typing import Any

from anarres.common import files


class Memo:
    def __init__(self, path: Path | None) -> None:
        self._path = path
        self._changed = False
        self._values: dict[str, Any] = {}
        if path is not None:
            with contextlib.suppress(OSError, ValueError, TypeError):
                self._values = dict(json.loads(path.read_bytes()))

    def get(self, name: str, stamp: str) -> Any:
        """What was put under `name` with this very `stamp`, or None."""
        match self._values.get(name):
            case [kept, value] if kept == stamp:
                return value
        return None

    def put(self, name: str, stamp: str, value: Any) -> None:
        self._values[name] = [stamp, value]
        self._changed = True

    def save(self) -> None:
        if self._path is not None and self._changed:
            self._changed = False
            with contextlib.suppress(OSError):  # a read-only checkout works, only slower
                files.ignored_folder(self._path.parent)
                files.write(self._path, json.dumps(dict(self._values)).encode())
