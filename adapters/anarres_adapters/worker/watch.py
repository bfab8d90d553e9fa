"""Noting what users' code depends on while it runs, as names that the core turns into a cache key.

| name | stands for |
| --- | --- |
| `file:PATH`, `stat:PATH` | a file that was opened; one that was only examined |
| `status:PATH` | the size and times of a file or folder |
| `folder:PATH`, `absent:PATH` | a folder that was there; a path that was not |
| `link:PATH` | where a symbolic link points |
| `list:PATH` | the names in a folder; those that it held at the time follow, each after a NUL |
| `module:FOLDER/NAME` | whatever in a folder could answer `import NAME` |
| `env:NAME`, `env:*` | one environment variable; all of them |
| `unobserved:WHAT` | `native` code, a `program`, a `server` or a `crash` hid some of what was read |

Imports and variables are watched here, inside the process. Files are left to `syscalls`, and watched here
only where that cannot be had.
"""

import functools
import importlib.machinery
import mmap
import os
import site
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from types import FrameType
from typing import Any

from anarres_adapters.worker.file_log import FileLog
from anarres_adapters.worker.places import is_installed, is_ours, is_standard, is_users

# multiprocessing imports one of these to start a fresh interpreter, which raises no audit event.
_SPAWNERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")
_paused = ContextVar("paused", default=False)
_paused_threads: mmap.mmap | None = None
"""Shared with the `syscalls.Observer`, once there is one."""
_log = FileLog()
_known_modules: set[str] = set()
_ran_unobserved: set[str] = set()
"""Unlike the log, a fork inherits this: native code that its parent loaded is still there."""

variables_read: set[str] = set()
"""By this process and those that it was forked from; `*` stands for all."""
on_read: Callable[[str], None] | None = None
"""Hears of each file that Python opens for reading."""


@contextmanager
def unobserved() -> Iterator[None]:
    """For this thread's reads that must reach no cache key: a secret, or our own bookkeeping."""
    token = _paused.set(True)
    _tell_observer()
    try:
        yield
    finally:
        _paused.reset(token)
        _tell_observer()


def _tell_observer() -> None:
    if _paused_threads is not None:
        _paused_threads[threading.get_native_id()] = _paused.get()


def output_of(words: Sequence[str]) -> str:
    """Run a program for our own bookkeeping, unobserved as well. Empty if it does not start."""
    import subprocess

    with unobserved(), suppress(OSError):
        pipes: dict[str, Any] = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(words, preexec_fn=_tell_observer, **pipes) as process:
            output = process.communicate()[0]
        if _paused_threads is not None:  # its id may be given out again
            _paused_threads[process.pid] = False
        return os.fsdecode(output)
    return ""


def leave_files_to_observer(pauses: int) -> None:
    """`pauses` is the descriptor in `syscalls.Observer.pauses`."""
    global _paused_threads
    _paused_threads = mmap.mmap(pauses, 0)
    _tell_observer()


def add(names: Sequence[str]) -> None:
    if not _paused.get():
        _log.names.update(names)


def take() -> list[str]:
    """What was seen since the last call."""
    for name in sys.modules.keys() - _known_modules:
        _known_modules.add(name)
        if name in _SPAWNERS:
            _on_fork()
        path = module_file(name)
        if _paused_threads is None and path and not (is_standard(path) or is_ours(path)):
            _in_process(_log.read, path)
            # NumPy opens files through Python, where the audit hook sees it.
            if path.endswith(".so") and name.partition(".")[0] != "numpy":
                _on_unobserved("native")
    return [*_log.take(), *(_ran_unobserved if _paused_threads is None else ())]


def note_libraries() -> None:
    """The shared libraries that are loaded now, where the system lists them."""
    with unobserved(), suppress(OSError), open("/proc/self/maps", errors="surrogateescape") as mappings:
        for path in {line[line.index("/") : -1] for line in mappings if "/" in line}:
            _log.read(path)


def forget() -> None:
    """In a new process: what the parent saw is the parent's to report."""
    _log.take()
    _known_modules.update(sys.modules)


def module_file(name: str) -> str | None:
    try:
        # Not getattr: a lazy module would load, and a proxy would run users' code.
        path = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
    except AttributeError:
        return None
    return path if isinstance(path, str) and os.path.isabs(path) else None


def _absolute(path: Any) -> str | None:
    """None for a descriptor, or while unobserved."""
    if _paused.get() or not isinstance(path, (str, bytes, os.PathLike)):
        return None
    text = os.fsdecode(path)
    return text if text.startswith("/") else os.path.join(os.getcwd(), text)


def _in_process(method: Callable[..., None], *paths: Any) -> None:
    if _paused_threads is None and all(absolute := [_absolute(path) for path in paths]):
        with unobserved():
            method(*absolute)


def _on_open(path: Any, mode: Any, flags: int) -> None:
    def log(absolute: str) -> None:
        _log.open(absolute, flags)
        if mode is None and os.path.isdir(absolute):  # no audit event says where a `dir_fd` leads
            _ran_unobserved.add("unobserved:native")

    _in_process(log, path)
    if on_read and not flags & (os.O_WRONLY | os.O_TRUNC) and (absolute := _absolute(path)):
        on_read(absolute)


def _caller_is_users() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and (frame.f_globals is globals() or is_standard(frame.f_code.co_filename)):
        frame = frame.f_back
    return frame is not None and is_users(frame.f_code.co_filename)


def _on_unobserved(what: str) -> None:
    if not _paused.get():
        _ran_unobserved.add(f"unobserved:{what}")


def _on_program(*_: Any) -> None:
    _on_unobserved("program")
    if _caller_is_users():
        add(["env:*"])


def _on_fork(*_: Any) -> None:
    """The variables that the fork reads are noted in its own memory, and lost with it."""
    _on_unobserved("program")
    add(["env:*"])


def _on_symbol(*_: Any) -> None:
    if _caller_is_users():
        _on_unobserved("native")


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.mkdir": lambda path, *_: _in_process(_log.ensure, path),
    "os.remove": lambda path, *_: _in_process(_log.replace, path),
    "os.rename": lambda source, target, *_: _in_process(_log.move, source, target),
    "os.chdir": lambda path: _in_process(_log.examine, path),
    "os.getxattr": lambda path, *_: _in_process(_log.read_attribute, path),
    "tempfile.mkstemp": lambda path: _in_process(_log.replace, path),
    "os.listdir": lambda path: _in_process(_log.list, path or "."),
    "os.scandir": lambda path: _in_process(_log.list, path or "."),
    "os.fork": _on_fork,
    "os.posix_spawn": _on_program,
    "os.system": _on_program,
    "subprocess.Popen": _on_program,
    # Importing ctypes opens the interpreter itself.
    "ctypes.dlopen": lambda name: None if name is None else _on_unobserved("native"),
    "ctypes.dlsym": _on_symbol,
    "sqlite3.connect": lambda _: _on_unobserved("native"),
    "socket.connect": lambda *_: _on_unobserved("server"),
    "socket.sendto": lambda *_: _on_unobserved("server"),
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _EVENTS[event](*arguments)


def _watch_imports() -> None:
    """An import lists whole folders but uses one name, and a new file of that name would win."""
    finder: Any = importlib.machinery.PathFinder
    original = finder.find_spec

    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> Any:
        for folder in sys.path if path is None else path:
            absolute = _absolute(folder or ".")
            if absolute and is_users(absolute) and not absolute.endswith(".zip"):
                add([f"module:{os.path.normpath(absolute)}/{name.rpartition('.')[2]}"])
        with unobserved():
            return original(name, path, target)

    finder.find_spec = staticmethod(find_spec)


def _watch_examination(name: str) -> None:
    """`os.path.exists` and its like raise no audit event."""
    original = getattr(os, name)

    def examine(path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            _in_process(_log.examine, path)
        return original(path, *arguments, **options)

    # A partial, since Python 3.10's pathlib stores it on a class, where a function would become a method.
    watched = functools.wraps(original)(functools.partial(examine))
    for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
        if original in supported:
            supported.add(watched)
    setattr(os, name, watched)


def _watch_variables() -> None:
    kind: Any = type(os.environ)
    get, iterate = kind.__getitem__, kind.__iter__

    def note(name: str) -> None:
        if not _paused.get():
            variables_read.add(name)
            _log.names.add(f"env:{name}")

    def get_variable(self: Any, key: Any) -> Any:
        note(os.fsdecode(key))
        return get(self, key)

    def iterate_variables(self: Any) -> Any:
        note("*")
        return iterate(self)

    kind.__getitem__, kind.__iter__ = get_variable, iterate_variables


def start() -> None:
    for folder in filter(is_installed, sys.path):
        if os.path.isdir(folder):
            _log.list(folder)  # its names hold every installed version
            add([f"file:{folder}/{name}" for name in os.listdir(folder) if name.endswith(".pth")])
    if site.ENABLE_USER_SITE and site.USER_SITE:  # the first `pip install --user` puts it on the import path
        _log.examine(site.USER_SITE)
    for name in ("stat", "lstat", "access", "readlink"):
        _watch_examination(name)
    _watch_variables()
    _watch_imports()
    sys.addaudithook(_audit)
