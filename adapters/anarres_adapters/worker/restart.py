"""Starting a piece of work in a new interpreter, where a fork would hang.

A fork has only the thread that made it, so it waits for ever on any pool that JAX, OpenMP or an executor
started at import. Work is a closure and cannot be sent. So the new interpreter runs the whole call again,
takes the earlier uses of `isolated` from a record, and does the one piece itself when it gets there.
"""

import json
import os
import sys
import threading
from typing import Any, NoReturn, TypedDict

from anarres_adapters.worker import watch

FLAG = "--restart"
_BOOT = os.path.join(os.path.dirname(__file__), "boot.py")
# Nothing waits for these: an allocator's purging, and SDL's sound and timers.
_HARMLESS = ("jemalloc_bg_thd", "SDL")
_WITH_NATIVE_POOLS = ("jax", "numba", "taichi", "tensorflow", "torch")

Finished = list[tuple[int, Any]]
"""One use of `isolated`: each item's position and outcome, in the order that they came."""


class Turn(TypedDict):
    """How a process got to one of its children."""

    earlier: list[Finished]
    position: int


class Route:
    """Where this process is in its call."""

    call: dict[str, Any] = {}  # noqa: RUF012 - one for the process
    """What a new interpreter needs to run the call from its start."""
    variables: dict[str, str] = {}  # noqa: RUF012
    """As they were before any library could change them."""
    behind: list[Turn] = []  # noqa: RUF012
    ahead: list[Turn] = []  # noqa: RUF012
    """In a new interpreter, the turns still to take."""
    finished: list[Finished] = []  # noqa: RUF012

    @classmethod
    def take(cls, turn: Turn) -> None:
        cls.behind, cls.finished = [*cls.behind, turn], []


def has_threads() -> bool:
    if threading.active_count() > 1:
        return True
    with watch.unobserved():
        if not os.path.isdir("/proc/self/task"):
            return any(name in sys.modules for name in _WITH_NATIVE_POOLS)
        others = [thread for thread in os.listdir("/proc/self/task") if int(thread) != os.getpid()]
        return not all(map(_is_harmless, others))


def _is_harmless(thread: str) -> bool:
    try:
        with open(f"/proc/self/task/{thread}/comm", errors="replace") as name:
            return name.read().startswith(_HARMLESS)
    except OSError:  # it has ended
        return True


def restart(descriptors: dict[str, int | None], timeout: float) -> NoReturn:
    """In a fork that has taken its turn: become a new interpreter that finds its way back here."""
    import tempfile

    state = {"call": Route.call, "route": Route.behind, "descriptors": descriptors, "timeout": timeout}
    with watch.unobserved(), tempfile.TemporaryFile("w+") as file:
        json.dump(state, file)
        file.seek(0)
        for descriptor in (file.fileno(), *descriptors.values()):
            if descriptor is not None:
                os.set_inheritable(descriptor, True)
        os.execve(sys.executable, [sys.executable, _BOOT, FLAG, str(file.fileno())], Route.variables)
