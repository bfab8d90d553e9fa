"""One forked process that does one piece of work, and may print, hang, exit or crash."""

import contextlib
import json
import os
import select
import signal
import sys
import threading
import time
from collections.abc import Callable, Collection, Iterator
from typing import Any, NoReturn

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.worker import failure, packages, watch
from anarres_adapters.worker.messages import PRIVATE, RESULT, Observed, Reply

_KEPT_OUTPUT = 4096
_TICK = 0.25


class Parent:
    """The pipe to the process that started this one."""

    descriptor: int | None = None
    timeout = 0.0
    """The longest silence that the parent allows."""
    packages_below: dict[str, str] = {}  # noqa: RUF012 - one for the process
    _lock = threading.Lock()

    @classmethod
    def send(cls, message: bytes) -> None:
        if cls.descriptor is not None:
            with cls._lock:
                rest = memoryview(message + b"\n")
                while rest:
                    rest = rest[os.write(cls.descriptor, rest) :]

    @classmethod
    def replace(cls, descriptor: int, timeout: float) -> None:
        if cls.descriptor is not None:
            os.close(cls.descriptor)
        cls.descriptor, cls.timeout, cls._lock = descriptor, timeout, threading.Lock()


def observations() -> Observed:
    return {"seen": watch.take(), "packages": packages.imported() | Parent.packages_below}


class Child:
    def __init__(self, work: Callable[[], Any], timeout: float, leads_group: bool) -> None:
        self._messages, message_end = os.pipe()
        self._output, output_end = os.pipe()
        with watch.unobserved():
            self.pid = os.fork()
        if self.pid == 0:
            os.close(self._messages)
            os.close(self._output)
            _run_child(work, message_end, output_end, timeout, leads_group)
        os.close(message_end)
        os.close(output_end)
        if leads_group:
            with contextlib.suppress(OSError):  # both sides ask, so that neither has to be first
                os.setpgid(self.pid, self.pid)
        self._leads_group = leads_group
        self._timeout = timeout
        self._last_message_at = time.monotonic()
        self._unfinished = bytearray()
        self._printed = b""
        self._private_files: list[str] = []
        self._status: int | None = None
        self.descriptors = {self._messages, self._output}

    def listen(self, readable: Collection[int]) -> Iterator[bytes]:
        """The messages that have arrived. A `RESULT` is the last, and is made up if the process died."""
        if self._output in readable:
            self._printed = (self._printed + self._read(self._output))[-_KEPT_OUTPUT:]
        if self._messages in readable:
            chunk = self._read(self._messages)
            self._last_message_at = time.monotonic()
            self._unfinished += chunk
            if b"\n" in chunk:
                *lines, self._unfinished = self._unfinished.split(b"\n")
                self._private_files += [json.loads(line[1:]) for line in lines if line.startswith(PRIVATE)]
                yield from map(bytes, lines)
        elif time.monotonic() - self._last_message_at > self._timeout:
            yield self._crash_result(
                f"it made no progress for {self._timeout:g} s and was stopped; if it needs longer, "
                "raise the `timeout` setting"
            )
        elif self._status is not None:  # noticed last time round, so all that it wrote has been read
            yield self._crash_result(failure.of_status(self._status))
        else:
            # The end of the pipe is not enough to go by: a process that it left may hold that open.
            pid, status = os.waitpid(self.pid, os.WNOHANG)
            self._status = os.waitstatus_to_exitcode(status) if pid else None

    @property
    def is_ending(self) -> bool:
        return self._status is not None or self._messages not in self.descriptors

    def _read(self, descriptor: int) -> bytes:
        chunk = os.read(descriptor, 1 << 16)
        if not chunk:
            self.descriptors.remove(descriptor)
        return chunk

    def _crash_result(self, cause: str) -> bytes:
        # Whole lines only, since the end of a secret that was cut in two would not be recognised.
        printed = self._printed.partition(b"\n")[2] if len(self._printed) == _KEPT_OUTPUT else self._printed
        error = failure.with_output(cause, printed, self._private_files)
        reply = Reply(error=error, error_type=None, refused=False, seen=["unobserved:crash"], packages={})
        return RESULT + json.dumps(reply).encode()

    def stop(self) -> None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            if self._leads_group:
                os.killpg(self.pid, signal.SIGKILL)
            elif self._status is None:
                os.kill(self.pid, signal.SIGKILL)
        if self._status is None:
            os.waitpid(self.pid, 0)
        os.close(self._messages)
        os.close(self._output)


def wait(children: Collection[Child], *others: int) -> list[int]:
    """The descriptors that can be read, after a tick at most."""
    descriptors = [*others, *(descriptor for child in children for descriptor in child.descriptors)]
    tick = 0.002 if any(child.is_ending for child in children) else _TICK
    return select.select(descriptors, [], [], tick)[0]


def _run_child(
    work: Callable[[], Any], messages: int, output: int, timeout: float, leads_group: bool
) -> NoReturn:
    try:
        if leads_group:
            os.setpgid(0, 0)
        Parent.replace(messages, timeout)
        os.dup2(output, 1)
        os.dup2(output, 2)
        os.close(output)
        watch.forget()
        if "numpy.random" in sys.modules:
            # Otherwise every fork would draw the same "unseeded" noise, and look repeatable.
            sys.modules["numpy.random"].seed()
        report(work)
    finally:
        os._exit(0)


def report(work: Callable[[], Any]) -> NoReturn:
    """Do this process's work, send its result, and exit."""
    pid = os.getpid()
    try:
        try:
            body = json.dumps({"value": work(), **observations()})
        except BaseException as error:
            result = {
                "error": failure.of_exception(error),
                "error_type": type(error).__name__,
                "refused": isinstance(error, AnarresError),
            }
            body = json.dumps({**result, **observations()})
        if os.getpid() == pid:  # users' code may have forked, and returned twice
            Parent.send(RESULT + body.encode())
    finally:
        os._exit(0)
