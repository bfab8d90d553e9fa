"""The processors that a worker and all its descendants share, as tokens in a pipe, the way make does it."""

import os
from typing import ClassVar

PROCESSORS = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Slots:
    inherited: ClassVar["Slots | None"] = None

    def __init__(self, free: int, returns: int) -> None:
        self.free, self.returns = free, returns

    @classmethod
    def shared(cls) -> "Slots":
        """The first process to ask makes them."""
        if cls.inherited is None:
            cls.inherited = cls(*os.pipe())
            os.set_blocking(cls.inherited.free, False)
            os.write(cls.inherited.returns, b"." * PROCESSORS)
        return cls.inherited

    def take(self) -> bool:
        try:
            return bool(os.read(self.free, 1))
        except BlockingIOError:
            return False

    def give_back(self) -> None:
        os.write(self.returns, b".")
