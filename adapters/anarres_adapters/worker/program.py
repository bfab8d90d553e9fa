"""Running another program for its output, within limits, and leaving nothing of it behind."""

import contextlib
import os
import select
import signal
import subprocess
import time
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.worker import failure

_KEPT_ERRORS = 4096


class Finished(NamedTuple):
    status: int
    stdout: str
    stderr: str
    """Its last few thousand characters."""
    private_files: Sequence[str] = ()
    """Those that it read and git does not list, where that is known."""

    def failure(self) -> str:
        cause = f"it exited with status {self.status}" if self.status > 0 else failure.of_status(self.status)
        printed = self.stderr or self.stdout[-_KEPT_ERRORS:]
        return failure.with_output(cause, printed.encode(), self.private_files)


def captured(
    command: Sequence[str], variables: Mapping[str, str], timeout: float | None, most: int, folder: str | None
) -> Finished:
    """Raises `AnarresError` if it does not start, outlasts `timeout`, or prints over `most` bytes."""
    try:
        process = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=variables,
            cwd=folder,
            start_new_session=True,
        )
    except OSError as error:
        raise AnarresError(
            f"{command[0]} does not start: {error.strerror}. If it is a script, its first line must be `#!` "
            "and an interpreter that is installed, and must not end in CRLF"
        ) from None
    with process:
        try:
            return _collect(process, command[0], timeout, most)
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def _collect(process: "subprocess.Popen[bytes]", name: str, timeout: float | None, most: int) -> Finished:
    assert process.stdout is not None and process.stderr is not None
    stdout, stderr = bytearray(), bytearray()
    streams = {process.stdout.fileno(): stdout, process.stderr.fileno(): stderr}
    started = time.monotonic()
    while True:
        status = process.poll()  # not the pipes' end: a process that it left may hold them open
        readable = select.select(list(streams), [], [], 0.05 if status is None and streams else 0.001)[0]
        for descriptor in readable:
            chunk = os.read(descriptor, 1 << 16)
            (streams[descriptor] if chunk else streams.pop(descriptor)).extend(chunk)
        del stderr[:-_KEPT_ERRORS]
        if len(stdout) > most:
            raise AnarresError(f"{name} printed over {most // 1024:,} KiB and was stopped")
        if status is not None and not readable:
            return Finished(status, stdout.decode("utf-8-sig", "replace"), stderr.decode(errors="replace"))
        if timeout is not None and time.monotonic() - started > timeout:
            raise AnarresError(f"{name} did not finish within {timeout:g} s and was stopped")
