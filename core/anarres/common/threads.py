"""Waiting on several workers' calls at once."""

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
