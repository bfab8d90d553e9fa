"""Getting a process ready for users' code, and running one call in it."""

import contextlib
import importlib
import json
import os
import sys
from collections.abc import Callable
from typing import Any, NoReturn

from anarres_adapters.worker import imports, watch
from anarres_adapters.worker.child import Parent, report
from anarres_adapters.worker.messages import PRIVATE, Repository, Request
from anarres_adapters.worker.restart import CallState
from anarres_adapters.worker.secrets.origins import Reads
from anarres_adapters.worker.slots import Slots


def prepare(preload: list[str]) -> None:
    del sys.argv[1:]
    CallState.variables = dict(os.environ)
    CallState.call = {"preload": preload}
    imports.compile_from_source()
    watch.start()
    for name in preload:
        with contextlib.suppress(Exception):  # the call that needs it reports this
            importlib.import_module(name)


def set_repository(repository: Repository) -> None:
    """The core sends it once, with its first request."""
    CallState.call["repository"] = repository
    Reads.top, Reads.listed = repository["top"], frozenset(repository["names"])


def _on_read(path: str) -> None:
    if Reads.note(path):
        Parent.send(PRIVATE + json.dumps(path).encode())


def function_of(request: Request) -> Callable[..., Any]:
    with watch.unobserved():  # our own module
        function: Callable[..., Any] = getattr(
            importlib.import_module(request["module"]), request["function"]
        )
    return function


def run(request: Request, pauses: int | None) -> Any:
    """`pauses` is from the `syscalls.Observer`, if one watches this process."""
    CallState.call["request"], CallState.call["pauses"] = request, pauses
    Reads.arguments, watch.on_read = request["arguments"], _on_read
    if pauses is not None:
        watch.leave_files_to_observer(pauses)
    imports.enter(request["place"])
    return function_of(request)(*request["arguments"])


def resume(descriptor: int) -> NoReturn:
    """The other side of `restart.restart`."""
    with open(descriptor) as file:
        state = json.load(file)
    descriptors, call = state["descriptors"], state["call"]
    Parent.replace(descriptors["line"], state["timeout"])
    Slots.inherited = Slots(descriptors["free"], descriptors["returns"])
    if call["pauses"] is not None:
        watch.leave_files_to_observer(call["pauses"])
    prepare(call["preload"])
    set_repository(call["repository"])
    CallState.remaining = state["route"]

    def work() -> NoReturn:
        run(call["request"], call["pauses"])
        raise RuntimeError("it has threads, so it was imported anew for each part, and then did not repeat")

    report(work)
