"""In the worker: showing that a long loop goes on, no more often than is cheap."""

import time

from anarres_adapters.worker.isolation import emit

INTERVAL = 0.1
_due = 0.0


def beat() -> None:
    global _due
    if time.monotonic() > _due:
        _due = time.monotonic() + INTERVAL
        emit(None)
