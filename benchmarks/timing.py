"""Timing whole commands."""

import compileall
import statistics
import time

from tests.workspace import REPOSITORY


def compile_ours():
    """An editable install has no bytecode of its own, and some machines are set never to write any."""
    for folder in ("adapters", "cli", "core", "hooks", "pipelines"):
        compileall.compile_dir(REPOSITORY / folder, quiet=1)


def seconds(command, before=lambda: None, repeats=7):
    """The median time of `command`, with `before` run untimed ahead of each."""
    times = []
    for _ in range(repeats):
        before()
        time.sleep(0.03)  # a file's digest is kept only once the clock has moved on from its edit
        began = time.perf_counter()
        command()
        times.append(time.perf_counter() - began)
    return statistics.median(times)
