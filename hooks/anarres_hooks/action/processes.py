"""On Linux, keeping what the repository's code starts from reading our memory, and from outliving us."""

import contextlib
import ctypes
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def guarded_memory_and_children() -> Iterator[None]:
    """Every process that was started within the block has ended when it is left."""
    if sys.platform != "linux":
        yield
        return
    prctl = ctypes.CDLL(None).prctl
    for option, value in ((_PR_SET_DUMPABLE, 0), (_PR_SET_CHILD_SUBREAPER, 1)):
        prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
    earlier = _children()
    try:
        yield
    finally:
        while children := _children() - earlier:  # their own children then become ours
            for child in children:
                try:
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
                except OSError:
                    earlier.add(child)


def _children() -> set[int]:
    found = set()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has ended
            if int((path / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(path.name))
    return found
