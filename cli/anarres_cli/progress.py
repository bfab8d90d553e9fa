"""A progress bar on a terminal's stderr."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any


@contextmanager
def progress_bar(unit: str) -> Iterator[Callable[..., None] | None]:
    """It hears the adapter's counts, and the function that it gives takes a total too."""
    if not sys.stderr.isatty():
        yield None
        return
    from anarres_adapters.measuring import progress

    lock = threading.Lock()
    bar: Any = None

    def advance(count: int, total: int | None = None) -> None:
        nonlocal bar
        with lock:
            if bar is None:  # not before: a command with nothing to do should not pay for the import
                from tqdm import tqdm

                bar = stack.enter_context(tqdm(unit=f" {unit}", leave=False, miniters=0))
            if total != bar.total:
                bar.reset(total)
            bar.update(count)

    with ExitStack() as stack:
        stack.callback(progress.reset, progress.set(advance))
        yield advance
