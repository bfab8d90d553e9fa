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
from anarres_adapters.worker.messages import Repository, Request

FLAG = "--restart"
_BOOT = os.path.join(os.path.dirname(__file__), "boot.py")
# Nothing waits for these: an allocator's purging, and SDL's sound and timers.
_HARMLESS = ("jemalloc_bg_thd", "SDL")
_WITH_NATIVE_POOLS = ("jax", "numba", "taichi", "tensorflow", "torch")

Results = list[tuple[int, Any]]
"""One use of `isolated`: each item's position and outcome, in the order that they came."""


class Fork(TypedDict):
    """One step from a process to a child: the results so far, and the child's item."""

    earlier: list[Results]
    position: int


class Call(TypedDict, total=False):
    """What a new interpreter needs to run a call from its start."""

    preload: list[str]
    repository: Repository
    request: Request
    pauses: int | None


class CallState:
    """Where this process is in its call."""

    call: Call = {}  # noqa: RUF012 - one for the process
    variables: dict[str, str] = {}  # noqa: RUF012
    """As they were before any library could change them."""
    taken: list[Fork] = []  # noqa: RUF012
    remaining: list[Fork] = []  # noqa: RUF012
    """In a new interpreter, the forks still to take."""
    finished: list[Results] = []  # noqa: RUF012

    @classmethod
    def take(cls, fork: Fork) -> None:
        cls.taken, cls.finished = [*cls.taken, fork], []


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
    """Replace this fork with a new interpreter, which runs the call again up to the same point."""
    import tempfile

    state = {"call": CallState.call, "route": CallState.taken, "descriptors": descriptors, "timeout": timeout}
    with watch.unobserved(), tempfile.TemporaryFile("w+") as file:
        json.dump(state, file)
        file.seek(0)
        for descriptor in (file.fileno(), *descriptors.values()):
            if descriptor is not None:
                os.set_inheritable(descriptor, True)
        os.execve(sys.executable, [sys.executable, _BOOT, FLAG, str(file.fileno())], CallState.variables)
