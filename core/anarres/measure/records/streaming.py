"""Spreading Arrow's work, which releases the interpreter's lock, over the cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from anarres_adapters.worker.slots import PROCESSORS

_MAX_THREADS = 8

Item = TypeVar("Item")
Result = TypeVar("Result")


def streamed(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Unlike `threads.in_threads`, it holds only a few items and results at a time."""
    threads = min(PROCESSORS, _MAX_THREADS)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
