"""Noting what users' code depends on while it runs, as names that the core turns into a cache key.

| name | stands for |
| --- | --- |
| `file:PATH` | the content of a file that was imported, opened or examined |
| `folder:PATH`, `absent:PATH` | a folder that was there; a path that was not |
| `list:PATH` | the names in a folder; those that it held at the time follow, each after a NUL |
| `module:FOLDER/NAME` | whatever in a folder could answer `import NAME` |
| `env:NAME`, `env:*` | one environment variable; all of them |
| `unseen:native`, `unseen:program` | native code, or another program, ran and may have read anything |
| `unseen:lost` | a process died before it could report |
"""

import functools
import os
import site
import stat
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from types import FrameType
from typing import Any

from anarres_adapters.worker.places import is_installed, is_ours, is_standard, is_users

_KERNEL = ("/proc/", "/sys/", "/dev/")
# multiprocessing imports one of these to start a fresh interpreter, which raises no audit event.
_SPAWNERS = ("multiprocessing.popen_spawn_posix", "multiprocessing.popen_forkserver")
_real_stat = os.stat
_paused = ContextVar("paused", default=False)
_seen: set[str] = set()
_written: set[str] = set()
"""Paths whose content is the code's own doing: an effect, not a cause."""
_created: set[str] = set()
"""Paths that the project's code made for want of them. Reading one depends on its having been absent."""
_missed: set[str] = set()
"""Paths that the project's code looked for in vain."""
_known_modules: set[str] = set()


@contextmanager
def unobserved() -> Iterator[None]:
    """For reads that must reach no cache key: a secret, or our own bookkeeping."""
    token = _paused.set(True)
    try:
        yield
    finally:
        _paused.reset(token)


def add(names: Sequence[str]) -> None:
    if not _paused.get():
        _seen.update(names)


def take() -> list[str]:
    """What was seen since the last call."""
    for name in sys.modules.keys() - _known_modules:
        _known_modules.add(name)
        if name in _SPAWNERS:
            _on_fork()
        path = module_file(name)
        if path is None or is_standard(path) or is_ours(path):
            continue
        _note_path(path)
        # NumPy opens files through Python, where the audit hook sees it.
        if path.endswith(".so") and name.partition(".")[0] != "numpy":
            _seen.add("unseen:native")
    names = list(_seen)
    _seen.clear()
    return names


def forget() -> None:
    """In a new process: what the parent saw is the parent's to report."""
    _seen.clear()
    _listing.cache_clear()
    _known_modules.update(sys.modules)


def module_file(name: str) -> str | None:
    try:
        # Not getattr: a lazy module would load, and a proxy would run users' code.
        path = object.__getattribute__(sys.modules[name], "__dict__").get("__file__")
    except AttributeError:
        return None
    return path if isinstance(path, str) and os.path.isabs(path) else None


def _absolute(path: Any) -> str | None:
    """The path, unless it is a descriptor or something that no key should cover."""
    if _paused.get() or not isinstance(path, (str, bytes, os.PathLike)):
        return None
    absolute = os.path.abspath(os.fsdecode(path))
    skipped = absolute.startswith(_KERNEL) or "/__pycache__" in absolute or absolute in _written
    return None if skipped or is_standard(absolute) or is_ours(absolute) else absolute


def _note_path(path: Any) -> None:
    absolute = _absolute(path)
    if absolute is None:
        return
    try:
        mode = _real_stat(absolute).st_mode
    except (OSError, ValueError):
        _seen.add(f"absent:{absolute}")
        if _caller_is_users():
            _missed.add(absolute)
        return
    if stat.S_ISREG(mode):
        _seen.add(f"{'absent' if absolute in _created else 'file'}:{absolute}")
    elif stat.S_ISDIR(mode) and absolute not in _created:
        _seen.add(f"folder:{absolute}")


def _note_written(path: Any) -> None:
    absolute = _absolute(path)
    if absolute is not None:
        _written.add(absolute)
        if absolute not in _missed:
            _seen.discard(f"absent:{absolute}")


def _note_ensured(path: Any) -> None:
    """Making a folder, or appending to a file, leaves whatever was there to be read."""
    if not _caller_is_users():
        _note_written(path)
    elif absolute := _absolute(path):
        try:
            _real_stat(absolute)
        except (OSError, ValueError):
            _created.add(absolute)


def _on_open(path: Any, mode: Any, flags: int) -> None:
    if flags & os.O_TRUNC:
        _note_written(path)
    elif flags & (os.O_WRONLY | os.O_EXCL):
        _note_ensured(path)
    else:
        _note_path(path)


def _on_list(path: Any) -> None:
    absolute = _absolute(path or ".")
    # The import system lists whole folders but uses one name, which `_Lookups` notes.
    if absolute and not sys._getframe(2).f_code.co_filename.startswith("<frozen importlib"):
        _seen.add(f"absent:{absolute}" if absolute in _created else _listing(absolute))


@functools.cache
def _listing(folder: str) -> str:
    """With the names first seen, by which the core can tell that a folder changed while the code ran."""
    try:
        with unobserved():
            return "\0".join([f"list:{folder}", *os.listdir(folder)])
    except (OSError, ValueError):
        return f"list:{folder}"


def _caller_is_users() -> bool:
    frame: FrameType | None = sys._getframe()
    while frame and (frame.f_globals is globals() or is_standard(frame.f_code.co_filename)):
        frame = frame.f_back
    return frame is not None and is_users(frame.f_code.co_filename)


def _on_program(*_: Any) -> None:
    add(["unseen:program", "env:*"] if _caller_is_users() else ["unseen:native"])


def _on_fork(*_: Any) -> None:
    add(["unseen:program", "env:*"])


def _on_native(*_: Any) -> None:
    add(["unseen:native"])


def _on_library(name: Any) -> None:
    if name is not None:  # importing ctypes opens the interpreter itself
        _note_path(name)
        _on_native()


def _on_database(path: Any) -> None:
    _note_path(path)
    _on_native()


def _on_symbol(*_: Any) -> None:
    if _caller_is_users():
        _on_native()


_EVENTS: dict[str, Callable[..., None]] = {
    "open": _on_open,
    "os.mkdir": lambda path, *_: _note_ensured(path),
    "tempfile.mkdtemp": _note_written,
    "tempfile.mkstemp": _note_written,
    "os.listdir": _on_list,
    "os.scandir": _on_list,
    "os.fork": _on_fork,
    "os.posix_spawn": _on_program,
    "os.system": _on_program,
    "subprocess.Popen": _on_program,
    "ctypes.dlopen": _on_library,
    "ctypes.dlsym": _on_symbol,
    "sqlite3.connect": _on_database,
}


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event in _EVENTS:
        _EVENTS[event](*arguments)


class _Lookups:
    """A finder that finds nothing. It notes where each import looks, for a new file there would win."""

    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None = None, target: Any = None) -> None:
        for folder in sys.path if path is None else path:
            absolute = _absolute(folder or ".")
            if absolute and not is_installed(absolute) and not absolute.endswith(".zip"):
                _seen.add(f"module:{absolute}/{name.rpartition('.')[2]}")


def _watch_examination(name: str) -> None:
    """`os.path.exists` and its like raise no audit event, and often precede a read by native code."""
    original = getattr(os, name)

    def examine(path: Any, *arguments: Any, **options: Any) -> Any:
        if options.get("dir_fd") is None:
            _note_path(path)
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

    def get_variable(self: Any, key: Any) -> Any:
        add([f"env:{os.fsdecode(key)}"])
        return get(self, key)

    def iterate_variables(self: Any) -> Any:
        add(["env:*"])
        return iterate(self)

    kind.__getitem__, kind.__iter__ = get_variable, iterate_variables


def start() -> None:
    for folder in filter(is_installed, sys.path):
        if os.path.isdir(folder):
            _seen.add(_listing(folder))  # its names hold every installed version
            _seen.update(f"file:{folder}/{name}" for name in os.listdir(folder) if name.endswith(".pth"))
    if site.ENABLE_USER_SITE:  # it joins the import path once the first `pip install --user` makes it
        _note_path(site.USER_SITE)
    for name in ("stat", "lstat", "access"):
        _watch_examination(name)
    _watch_variables()
    sys.meta_path.insert(0, _Lookups)
    sys.addaudithook(_audit)
