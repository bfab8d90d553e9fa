"""Counting the ids that are described, over all the sources that run at once."""

import functools
import threading
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TypedDict

from anarres.gate.describe import Target

Progress = Callable[[int, int, str], None]
"""Called with how many more are done, the total and the unit. A new total or unit starts a new count."""
SEARCHED, CHECKED = "ids searched", "ids checked"


class DescribeEvent(TypedDict, total=False):
    """What a worker emits: first how many ids it will describe, then each that is done."""

    to_describe: int
    described: int
    is_search: bool


def report_progress(targets: Iterable[Target], progress: Progress | None) -> None:
    """A search takes a hundred times as long as a replay, so while one goes on only searches are shown."""
    lock = threading.Lock()
    done, totals = Counter[str](), Counter[str]()
    latest: dict[int, tuple[str, int]] = {}
    reported: tuple[str, int, int] = ("", 0, 0)

    def on_event(number: int, event: DescribeEvent) -> None:
        nonlocal reported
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
                is_new = reported[:2] != (shown, totals[shown])
                progress(done[shown] - (0 if is_new else reported[2]), totals[shown], shown)
                reported = shown, totals[shown], done[shown]

    for number, target in enumerate(targets):
        target.session.on_event = functools.partial(on_event, number)
