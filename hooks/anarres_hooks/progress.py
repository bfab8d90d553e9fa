"""Counting the ids that are described, over all the sources that run at once."""

import threading
from collections.abc import Callable, Iterable
from typing import Any

from anarres.describing import Target

Progress = Callable[[int, int], None]
"""Hears how many more are done, and the total. A new total starts the count again."""


def follow(targets: Iterable[Target], progress: Progress | None) -> None:
    lock = threading.Lock()
    done = total = 0

    def hear(event: Any) -> None:
        nonlocal done, total
        with lock:
            done, total = done + event.get("described", 0), total + event.get("to_describe", 0)
            if progress and total:
                progress(done if "to_describe" in event else event.get("described", 0), total)

    for target in targets:
        target.session.on_event = hear
