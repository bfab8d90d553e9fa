"""Recomputing stored results: the earlier ones are hidden from a run, and removed once it has finished."""

import contextlib
import threading
from collections.abc import Iterator

from anarres.store.backend import Backend
from anarres.store.results import Store


class _Hiding:
    """A backend without the results that it held when each key was first looked up."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._locks: dict[str, threading.Lock] = {}
        self.hidden: dict[str, frozenset[str]] = {}

    def read(self, name: str) -> bytes:
        return self._backend.read(name)

    def write(self, name: str, content: bytes) -> None:
        self._backend.write(name, content)

    def remove(self, name: str) -> None:
        self._backend.remove(name)

    def list(self, folder: str) -> list[str]:
        if not folder.startswith("results/"):
            return self._backend.list(folder)
        with self._locks.setdefault(folder, threading.Lock()):
            try:
                names = self._backend.list(folder)
            except FileNotFoundError:
                names = []
            hidden = self.hidden.setdefault(folder, frozenset(names))
        return [name for name in names if name not in hidden]


@contextlib.contextmanager
def refreshing(store: Store, dry_run: bool = False) -> Iterator[None]:
    """A step that now fails stores nothing, so its earlier result must go too, or the next run would pass."""
    backend = store.backend
    if backend is None:
        yield
        return
    store.backend = hiding = _Hiding(backend)
    try:
        yield
    finally:
        store.backend = backend
    for folder, names in () if dry_run else list(hiding.hidden.items()):
        for name in names:
            with contextlib.suppress(OSError):
                backend.remove(f"{folder}/{name}")
