"""Observing a call's processes at the system call, so that native code and other programs are seen too."""

import functools
import mmap
import os
import socket
import struct
from collections.abc import Callable
from typing import NamedTuple

from anarres_adapters.worker import seccomp
from anarres_adapters.worker.connections import Connections
from anarres_adapters.worker.file_log import FileLog
from anarres_adapters.worker.places import is_system, is_users
from anarres_adapters.worker.seccomp import Condition, Numbers

_THREAD_IDS = 1 << 22  # the most that Linux allows
_AT_FDCWD, _AT_EMPTY_PATH = -100, 0x1000
_PATH_MAX = 4096
_AT_ONCE = 64


class _Thread:
    """One that waits in a system call."""

    def __init__(self, number: int, arguments: tuple[int, ...]) -> None:
        self.proc, self.arguments = f"/proc/{number}", arguments

    def memory(self, address: int, size: int) -> bytes:
        descriptor = os.open(f"{self.proc}/mem", os.O_RDONLY)
        try:
            return os.pread(descriptor, size, address)
        finally:
            os.close(descriptor)

    def text(self, address: int) -> bytes:
        return self.memory(address, _PATH_MAX).partition(b"\0")[0]

    def target(self, argument: int) -> str:
        """What the descriptor in an argument is open on."""
        descriptor = _int32(self.arguments[argument])
        return os.readlink(f"{self.proc}/cwd" if descriptor == _AT_FDCWD else f"{self.proc}/fd/{descriptor}")

    def path(self, argument: int, is_at: bool = False) -> str:
        """The absolute path in an argument. With `is_at`, the one before says where it starts."""
        path = os.fsdecode(self.text(self.arguments[argument]))
        if path.startswith("/"):
            return path
        start = self.target(argument - 1) if is_at else os.readlink(f"{self.proc}/cwd")
        return os.path.join(start, path) if start.startswith("/") else "/dev/null"  # a pipe or a socket

    def address(self, argument: int) -> bytes:
        return self.memory(self.arguments[argument], min(_int32(self.arguments[argument + 1]), 128))


def _int32(argument: int) -> int:
    return (argument + 2**31) % 2**32 - 2**31


class _Syscall(NamedTuple):
    numbers: Numbers
    log: Callable[["Observer", _Thread], object]
    condition: Condition | None = None


def _open_at_2(observer: "Observer", thread: _Thread) -> None:
    flags, mode = struct.unpack("=QQ", thread.memory(thread.arguments[2], 16))
    observer.files.open(thread.path(1, True), flags, mode)


def _execute(observer: "Observer", thread: _Thread) -> None:
    observer.files.execute(thread.path(0))
    (first_word,) = struct.unpack("=Q", thread.memory(thread.arguments[1], 8))
    if b"/" not in thread.text(first_word):  # it was looked for by name
        observer.files.names.add("env:PATH")


def _unobservable(observer: "Observer", _: _Thread) -> None:
    observer.files.names.add("unobserved:program")


def _on(method: Callable[..., None], *paths: int, is_at: bool = False) -> Callable[..., None]:
    """Log the paths in these arguments with a method of `FileLog`."""
    return lambda observer, thread: method(observer.files, *(thread.path(at, is_at) for at in paths))


_on_at = functools.partial(_on, is_at=True)
_SYSCALLS = {
    "open": _Syscall((2, None), lambda o, t: o.files.open(t.path(0), *t.arguments[1:3])),
    "openat": _Syscall((257, 56), lambda o, t: o.files.open(t.path(1, True), *t.arguments[2:4])),
    "openat2": _Syscall((437, 437), _open_at_2),
    "creat": _Syscall((85, None), lambda o, t: o.files.open(t.path(0), os.O_TRUNC)),
    "execve": _Syscall((59, 221), _execute),
    "execveat": _Syscall((322, 281), _on_at(FileLog.execute, 1)),
    "stat": _Syscall((4, None), _on(FileLog.examine, 0)),
    "lstat": _Syscall((6, None), _on(FileLog.examine, 0)),
    "access": _Syscall((21, None), _on(FileLog.examine, 0)),
    "readlink": _Syscall((89, None), _on(FileLog.examine, 0)),
    "chdir": _Syscall((80, 49), _on(FileLog.examine, 0)),
    # With AT_EMPTY_PATH these two are fstat, on a file whose opening was seen.
    "newfstatat": _Syscall((262, 79), _on_at(FileLog.examine, 1), Condition(3, _AT_EMPTY_PATH, False)),
    "statx": _Syscall((332, 291), _on_at(FileLog.examine, 1), Condition(2, _AT_EMPTY_PATH, False)),
    "faccessat": _Syscall((269, 48), _on_at(FileLog.examine, 1)),
    "faccessat2": _Syscall((439, 439), _on_at(FileLog.examine, 1)),
    "readlinkat": _Syscall((267, 78), _on_at(FileLog.examine, 1)),
    "getxattr": _Syscall((191, 8), _on(FileLog.read_attribute, 0)),
    "lgetxattr": _Syscall((192, 9), _on(FileLog.read_attribute, 0)),
    "getdents": _Syscall((78, None), lambda o, t: o.files.list(t.target(0))),
    "getdents64": _Syscall((217, 61), lambda o, t: o.files.list(t.target(0))),
    "mkdir": _Syscall((83, None), _on(FileLog.ensure, 0)),
    "mkdirat": _Syscall((258, 34), _on_at(FileLog.ensure, 1)),
    "unlink": _Syscall((87, None), _on(FileLog.replace, 0)),
    "unlinkat": _Syscall((263, 35), _on_at(FileLog.replace, 1)),
    "symlink": _Syscall((88, None), _on(FileLog.make_link, 1)),
    "symlinkat": _Syscall((266, 36), _on_at(FileLog.make_link, 2)),
    "link": _Syscall((86, None), _on(FileLog.move, 0, 1)),
    "linkat": _Syscall((265, 37), _on_at(FileLog.move, 1, 3)),
    "rename": _Syscall((82, None), _on(FileLog.move, 0, 1)),
    "renameat": _Syscall((264, 38), _on_at(FileLog.move, 1, 3)),
    "renameat2": _Syscall((316, 276), _on_at(FileLog.move, 1, 3)),
    "bind": _Syscall((49, 200), lambda o, t: o.connections.bind(t.target(0), t.address(1))),
    "connect": _Syscall((42, 203), lambda o, t: o.connections.connect(t.address(1))),
    "sendto": _Syscall((44, 206), lambda o, t: o.connections.connect(t.address(4)), Condition(5, 0xFF, True)),
    # After these, files are opened without a system call each, or paths mean something else.
    "io_uring_setup": _Syscall((425, 425), _unobservable),
    "chroot": _Syscall((161, 51), _unobservable),
    "pivot_root": _Syscall((155, 41), _unobservable),
}


@functools.cache
def _by_number() -> dict[int, _Syscall]:
    numbers = ((seccomp.number_here(syscall.numbers), syscall) for syscall in _SYSCALLS.values())
    return {number: syscall for number, syscall in numbers if number is not None}


@functools.cache
def _filter() -> bytes | None:
    if os.environ.get("ANARRES_SECCOMP") == "0" or not seccomp.is_supported():
        return None
    return seccomp.program({number: syscall.condition for number, syscall in _by_number().items()})


def _is_own_library(name: str) -> bool:
    kind, _, path = name.partition(":")
    return kind == "file" and ".so." in f"{path}." and is_users(path) and not is_system(path)


def observer() -> "Observer | None":
    """One for the next call, unless this system has no such thing."""
    code = _filter()
    pauses = seccomp.memory_file(_THREAD_IDS) if code else None
    return Observer(code, pauses) if code and pauses is not None else None


class Observer:
    """Made before the fork. The new process then calls `attach`, and its parent `detach` and `serve`."""

    def __init__(self, code: bytes, pauses: int) -> None:
        self.files: FileLog = FileLog()
        self.connections: Connections = Connections()
        self.pauses = pauses
        """Shared memory with a byte for each thread id, which is set while that thread is unobserved."""
        self._paused = mmap.mmap(pauses, 0)
        self._code = code
        self._receiver, self._sender = socket.socketpair()
        self._listener: seccomp.Listener | None = None
        self.descriptor: int | None = self._receiver.fileno()
        """Readable when `serve` has work. None once no process is left to observe."""

    def attach(self) -> bool:
        """Whether the system allowed it."""
        listener = seccomp.install(self._code)
        if listener is not None:
            # Not `socket.send_fds`, which imports a module: any file access would wait for this very message.
            self._sender.sendmsg([b"."], [(socket.SOL_SOCKET, socket.SCM_RIGHTS, struct.pack("i", listener))])
            os.close(listener)
        self._sender.close()
        self.close()
        return listener is not None

    def detach(self) -> None:
        self._sender.close()
        os.close(self.pauses)

    def serve(self) -> None:
        if self._listener is None:
            descriptors = socket.recv_fds(self._receiver, 1, 1)[1]
            if not descriptors:
                self.close()
                return
            self._listener = seccomp.Listener(descriptors[0])
            self.descriptor = descriptors[0]
        for waiting in self._listener.waiting(_AT_ONCE):
            if not self._paused[waiting.thread]:
                self._log(waiting)
        if self._listener.has_hung_up:
            self.close()

    def _log(self, waiting: seccomp.Notification) -> None:
        thread = _Thread(waiting.thread, waiting.arguments)
        try:
            (_unobservable if waiting.number is None else _by_number()[waiting.number].log)(self, thread)
        except (PermissionError, RecursionError):  # its memory is closed to us, or the path is absurd
            _unobservable(self, thread)
        except (OSError, OverflowError, struct.error):  # it has died, or passed what the kernel will refuse
            pass

    def take(self) -> list[str]:
        names = list(self.files.take())
        if self.connections.reached_outside:
            names.append("unobserved:server")
        if any(map(_is_own_library, names)):  # nothing shows which variables it reads
            names.append("env:*")
        return names

    def close(self) -> None:
        if self._listener is not None and self.descriptor is not None:
            os.close(self.descriptor)
        self.descriptor = None
        self._receiver.close()
        self._paused.close()
