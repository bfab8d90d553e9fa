"""Mapping a function over items in threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from anarres_adapters.worker.slots import PROCESSORS

T = TypeVar("T")
U = TypeVar("U")


def in_threads(function: Callable[[T], U], items: Iterable[T], jobs: int | None = None) -> Iterator[U]:
    """Results in order. After an error or Ctrl-C nothing new starts; closing the project ends the rest."""
    items = list(items)
    if len(items) < 2 or jobs == 1:
        yield from map(function, items)
        return
    from concurrent.futures import ThreadPoolExecutor

    pool = ThreadPoolExecutor(jobs or PROCESSORS)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


_MAX_THREADS = 8


def streamed(work: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """For Arrow's work: results in order. Unlike `in_threads`, it holds only a few at a time."""
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = min(PROCESSORS, _MAX_THREADS)
    pending: deque[Future[U]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
