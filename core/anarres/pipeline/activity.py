"""What a run is working on, said now and then so that a long step is no silent wait."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from anarres.compare.wording import listed
from anarres.measure.probing.probe import Progress
from anarres.pipeline.step import Step

SECONDS_A_LINE = 15.0


class Activity:
    def __init__(self) -> None:
        self._under_way: dict[Step, str] = {}

    @contextmanager
    def of(self, step: Step) -> Iterator[Progress]:
        """A probe may count its attempts through the function that this gives."""
        lock, done = threading.Lock(), 0

        def advance(count: int, total: int) -> None:
            nonlocal done
            with lock:
                done += count
                if step in self._under_way:  # a shard may end after another has failed the probe
                    self._under_way[step] = f"{step.name} ({done:,} of {total:,} attempts)"

        self._under_way[step] = step.name
        try:
            yield advance
        finally:
            with lock:
                del self._under_way[step]

    @contextmanager
    def told_to(self, tell: Callable[[str], object]) -> Iterator[None]:
        has_ended = threading.Event()

        def repeat() -> None:
            while not has_ended.wait(SECONDS_A_LINE):
                if steps := list(self._under_way.values()):
                    tell(f"Still working on {listed(steps)}.")

        threading.Thread(target=repeat, daemon=True).start()
        try:
            yield
        finally:
            has_ended.set()
