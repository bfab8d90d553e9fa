"""Counting the ids that are described, over all the sources that run at once."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Any

from anarres.gate.describe import Target

Progress = Callable[[int, int, str], None]
"""Hears how many more are done, the total, and what is counted. A change of those two starts a new count."""
SEARCHED, CHECKED = "ids searched", "ids checked"


def follow(targets: Iterable[Target], progress: Progress | None) -> None:
    """A search takes a hundred times as long as a replay, so while one goes on only searches are shown."""
    lock = threading.Lock()
    done, totals = Counter[str](), Counter[str]()
    latest: dict[int, tuple[str, int]] = {}
    told: tuple[str, int, int] = ("", 0, 0)

    def hear(number: int, event: Any) -> None:
        nonlocal told
        kind = SEARCHED if event.get("is_search") else CHECKED
        with lock:
            if "to_describe" in event:
                if number in latest:  # another pass over the same ids takes the place of the last
                    done.subtract(dict([latest[number]]))
                    totals.subtract(dict([latest[number]]))
                latest[number] = kind, event["to_describe"]
                totals[kind] += event["to_describe"]
            done[kind] += event.get("described", 0)
            shown = SEARCHED if done[SEARCHED] < totals[SEARCHED] else CHECKED
            if progress and totals[shown]:
                is_new = told[:2] != (shown, totals[shown])
                progress(done[shown] - (0 if is_new else told[2]), totals[shown], shown)
                told = shown, totals[shown], done[shown]

    for number, target in enumerate(targets):
        target.session.on_event = functools.partial(hear, number)
