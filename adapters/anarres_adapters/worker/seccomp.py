"""Linux's seccomp user notification: pause chosen system calls of a process tree, look, and let them go on.

The filter forbids nothing. See seccomp(2) and seccomp_unotify(2).
"""

import contextlib
import fcntl
import functools
import os
import re
import select
import struct
import sys
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

_ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
_SECCOMP, _MEMFD_CREATE = (317, 277), (319, 279)
_OLDEST_KERNEL = (5, 8)  # from which a listener hangs up when its last process has gone
_X32_BIT = 0x40000000

_LOAD, _JUMP_IF_EQUAL, _JUMP_IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x45, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _NOTIFY = 0x7FFF0000, 0x7FC00000

_PR_SET_NO_NEW_PRIVS = 38
_SET_MODE_FILTER = 1
_SPEC_ALLOW, _NEW_LISTENER, _WAIT_KILLABLE_RECV = 1 << 2, 1 << 3, 1 << 5
_RECEIVE, _SEND, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
_CONTINUE = _SYNC_WAKE_UP = 1
_NOTIFICATION, _RESPONSE = struct.Struct("=QIIiIQ6Q"), struct.Struct("=QqiI")

Numbers = tuple[int | None, int | None]
"""A system call's number on x86-64 and on AArch64, which lacks the older calls."""


class Condition(NamedTuple):
    """Pause a call only if any of these bits of an argument is set or, with `is_set` false, none is."""

    argument: int
    bits: int
    is_set: bool


class Notification(NamedTuple):
    thread: int
    number: int | None
    """None for a call in another ABI, such as a 32-bit program's."""
    arguments: tuple[int, ...]


@functools.cache
def libc() -> Any:
    import ctypes

    return ctypes.CDLL(None)


def number_here(numbers: Numbers) -> int | None:
    return numbers[os.uname().machine == "aarch64"]


def _syscall(numbers: Numbers, *arguments: Any) -> int:
    import ctypes

    longs = [ctypes.c_long(each) if isinstance(each, int) else each for each in arguments]
    return int(libc().syscall(ctypes.c_long(number_here(numbers) or -1), *longs))


def is_supported() -> bool:
    """Whether to try at all. A container may still refuse the filter."""
    system = os.uname()
    if sys.platform != "linux" or system.machine not in _ARCHITECTURES or sys.maxsize < 2**32:
        return False
    try:
        libc()
        has_own_proc = os.readlink("/proc/self") == str(os.getpid())
    except (ImportError, OSError):  # Python can be built without ctypes
        return False
    return has_own_proc and tuple(map(int, re.findall(r"\d+", system.release)[:2])) >= _OLDEST_KERNEL


def memory_file(size: int) -> int | None:
    """A descriptor of zeroed memory that survives `exec`. Not every Python has `os.memfd_create`."""
    descriptor = _syscall(_MEMFD_CREATE, b"anarres", 0)
    if descriptor < 0:
        return None
    try:
        os.ftruncate(descriptor, size)
    except OSError:  # a limit on the size of files
        os.close(descriptor)
        return None
    return descriptor


def program(calls: Mapping[int, Condition | None]) -> bytes:
    """The BPF program that pauses these calls, and every call in another ABI."""
    allow, notify = (_RETURN, 0, 0, _ALLOW), (_RETURN, 0, 0, _NOTIFY)
    rows = [(_LOAD, 0, 0, _ARCHITECTURE_AT), (_JUMP_IF_EQUAL, 1, 0, _ARCHITECTURES[os.uname().machine])]
    rows += [notify, (_LOAD, 0, 0, _NUMBER_AT), (_JUMP_IF_ANY_BIT, 0, 1, _X32_BIT), notify]
    for number, condition in calls.items():
        body = [notify]
        if condition:
            test = (_JUMP_IF_ANY_BIT, int(not condition.is_set), int(condition.is_set), condition.bits)
            body = [(_LOAD, 0, 0, _ARGUMENTS_AT + 8 * condition.argument), test, notify, allow]
        rows += [(_JUMP_IF_EQUAL, 0, len(body), number), *body]
    return b"".join(struct.pack("=HBBI", *row) for row in [*rows, allow])


def install(code: bytes) -> int | None:
    """Filter this process and all that it starts. Gives the listener's descriptor, or None if refused."""
    import ctypes

    instructions = ctypes.create_string_buffer(code, len(code))
    header = struct.pack("HP", len(code) // 8, ctypes.addressof(instructions))
    # Root needs no NO_NEW_PRIVS, which stops setuid programs from gaining rights.
    for gives_up_privileges in (False, True):
        if gives_up_privileges:
            libc().prctl(_PR_SET_NO_NEW_PRIVS, *map(ctypes.c_ulong, (1, 0, 0, 0)))
        for newer in (_WAIT_KILLABLE_RECV, 0):  # Linux 5.19 and later
            descriptor = _syscall(_SECCOMP, _SET_MODE_FILTER, _SPEC_ALLOW | _NEW_LISTENER | newer, header)
            if descriptor >= 0:
                return descriptor
    return None


class Listener:
    """The receiving end of one filter."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self.has_hung_up = False
        self._architecture = _ARCHITECTURES[os.uname().machine]
        self._poll = select.poll()
        self._poll.register(descriptor, select.POLLIN)
        with contextlib.suppress(OSError):  # Linux 6.6 and later: hand over without changing processor
            fcntl.ioctl(descriptor, _SET_FLAGS, _SYNC_WAKE_UP)

    def waiting(self, most: int) -> Iterator[Notification]:
        """The calls that wait now. Each goes on when the next is asked for."""
        for _ in range(most):
            events = self._poll.poll(0)
            if not events or not events[0][1] & select.POLLIN:
                self.has_hung_up = bool(events and events[0][1] & select.POLLHUP)
                return
            buffer = bytearray(_NOTIFICATION.size)
            try:
                fcntl.ioctl(self.descriptor, _RECEIVE, buffer)
            except (FileNotFoundError, InterruptedError):  # a signal took the call back
                continue
            fields = _NOTIFICATION.unpack(buffer)
            is_native = fields[4] == self._architecture and not fields[3] & _X32_BIT
            try:
                yield Notification(fields[1], fields[3] if is_native else None, fields[6:])
            finally:
                with contextlib.suppress(FileNotFoundError):  # it was killed meanwhile
                    fcntl.ioctl(self.descriptor, _SEND, _RESPONSE.pack(fields[0], 0, 0, _CONTINUE))
