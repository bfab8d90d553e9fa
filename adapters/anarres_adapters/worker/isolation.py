"""For code in the worker: reporting progress, and giving each piece of work a process of its own."""

import functools
import json
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

from anarres_adapters.worker import watch
from anarres_adapters.worker.child import EVENT, RESULT, Child, Line, wait
from anarres_adapters.worker.slots import Slots

T = TypeVar("T")
shared_slots = functools.cache(Slots)


class Outcome(NamedTuple):
    value: Any = None
    error: str | None = None
    error_type: str | None = None
    """The exception's class; None beside an `error` means an exit, a crash or a hang."""


def emit(event: Any) -> None:
    """Show that the work goes on. Any JSON value but None also reaches the caller's `on_event`."""
    Line.send(EVENT + json.dumps(event).encode())


def isolated(
    function: Callable[[T], Any], items: Iterable[T], timeout: float | None = None, jobs: int | None = None
) -> Iterator[tuple[T, Outcome]]:
    """Call `function` on each item in a forked process, as many at once as processors are free.

    Pairs come as they finish, and values travel as JSON. `timeout` is the longest silence allowed, by
    default the one that this process was given.
    """
    slots = shared_slots()
    waiting = deque(items)
    running: dict[Child, T] = {}
    borrowed = 0  # the first child runs on this process's own slot
    beat_at = time.monotonic()
    try:
        while waiting or running:
            while waiting and len(running) != jobs and (len(running) <= borrowed or slots.take()):
                borrowed = max(borrowed, len(running))
                item = waiting.popleft()
                child = Child(functools.partial(function, item), timeout or Line.timeout or 1e9, False)
                running[child] = item
            while borrowed >= max(len(running), 1):
                slots.give_back()
                borrowed -= 1
            readable = wait(running)
            for child in list(running):
                outcome = _hear(child, readable)
                if outcome is not None:
                    child.stop()
                    yield running.pop(child), outcome
            if time.monotonic() - beat_at > 0.2:  # the children's silence is timed here, not above
                emit(None)
                beat_at = time.monotonic()
    finally:
        for child in running:
            child.stop()
        for _ in range(borrowed):
            slots.give_back()


def _hear(child: Child, readable: list[int]) -> Outcome | None:
    for message in child.listen(readable):
        if message.startswith(RESULT):
            result = json.loads(message[1:])
            watch.add(result["seen"])
            Line.packages_below.update(result["packages"])
            return Outcome(result.get("value"), result.get("error"), result.get("error_type"))
        Line.send(message)
    return None
