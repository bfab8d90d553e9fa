"""The processors that a worker and all its descendants share, as tokens in a pipe, the way make does it."""

import os

PROCESSORS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Slots:
    def __init__(self) -> None:
        self.free, self._returns = os.pipe()
        os.set_blocking(self.free, False)
        os.write(self._returns, b"." * PROCESSORS)

    def take(self) -> bool:
        try:
            return bool(os.read(self.free, 1))
        except BlockingIOError:
            return False

    def give_back(self) -> None:
        os.write(self._returns, b".")
