"""The worker's main process. It imports a format's libraries once and forks for each call.

It runs none of the project's code, so it survives to clean up: when its input closes, even because the core
was killed, it takes every descendant with it. A request is a line of JSON. A reply is the request's number,
a space and a message as in `child`; number 0 reports on the preloading.
"""

import contextlib
import functools
import gc
import importlib
import json
import os
import signal
import sys
from typing import Any

from anarres_adapters.worker import imports, watch
from anarres_adapters.worker.child import RESULT, Child, Line, observations, wait
from anarres_adapters.worker.isolation import shared_slots

_PR_SET_CHILD_SUBREAPER = 36


def serve(preload: list[str]) -> None:
    # Libraries print, also from C, and users' code may read stdin: the core's two pipes move out of reach.
    requests = os.dup(0)
    Line.replace(os.dup(1), 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    del sys.argv[1:]
    _adopt_orphans()
    imports.compile_from_source()
    watch.start()
    for name in preload:
        with contextlib.suppress(Exception):  # the call that needs it reports this
            importlib.import_module(name)
    gc.freeze()  # collecting would touch, and so copy, every page in every fork
    running: dict[Child, tuple[int, bool]] = {}
    try:
        Line.send(b"\n0 " + RESULT + json.dumps(observations()).encode())
        _relay(requests, running)
    except BrokenPipeError:
        pass
    finally:
        for child in running:
            child.stop()
        _kill_orphans()
    os._exit(0)


def _relay(requests: int, running: dict[Child, tuple[int, bool]]) -> None:
    slots = shared_slots()
    unfinished = bytearray()
    while True:
        readable = wait(running, requests)
        for child, (number, has_slot) in list(running.items()):
            for message in child.listen(readable):
                Line.send(b"%d %s" % (number, message))
                if message.startswith(RESULT):
                    child.stop()
                    del running[child]
                    if has_slot:
                        slots.give_back()
                    break
        if requests in readable:
            chunk = os.read(requests, 1 << 16)
            if not chunk:
                return
            unfinished += chunk
            if b"\n" in chunk:
                *lines, unfinished = unfinished.split(b"\n")
                for request in map(json.loads, lines):
                    with watch.unobserved():  # our own module: import it once, not in every fork
                        function = getattr(importlib.import_module(request["module"]), request["function"])
                    work = functools.partial(_call, function, request, requests)
                    has_slot = slots.take()
                    running[Child(work, request["timeout"], True)] = (request["number"], has_slot)


def _call(function: Any, request: dict[str, Any], requests: int) -> Any:
    os.close(requests)
    imports.enter(request["place"])
    return function(*request["arguments"])


def _adopt_orphans() -> None:
    """A process that leaves its group escapes `killpg`. On Linux it can be made our child instead."""
    if sys.platform == "linux":
        with contextlib.suppress(ImportError):  # Python can be built without ctypes
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def _kill_orphans() -> None:
    with contextlib.suppress(OSError):
        while True:
            with open(f"/proc/self/task/{os.getpid()}/children") as listing:
                orphans = [int(pid) for pid in listing.read().split()]
            if not orphans:
                return
            for pid in orphans:
                os.kill(pid, signal.SIGKILL)
                os.waitpid(pid, 0)
