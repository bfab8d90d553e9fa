"""Turning what a process does to files into the inputs that its result depends on. `watch` lists the names.

Each method is called just before the operation, with an absolute path.
"""

import os
import stat

from anarres_adapters.worker.places import is_installed, is_kernel, is_ours, is_standard

_MOST_LINKS = 40
_TEMPORARY_MODE = 0o600  # what mkstemp asks for, in C and in Python
# `watch` replaces those of `os`.
_stat, _lstat, _readlink = os.stat, os.lstat, os.readlink


class FileLog:
    def __init__(self) -> None:
        self.names: set[str] = set()
        self._replaced: set[str] = set()
        """Paths whose content is the code's own doing: an effect, not a cause."""
        self._created: set[str] = set()
        """Paths that the code made because they were absent. Reading one depends on that absence."""
        self._folders: dict[str, str] = {}
        """The real path of each folder met so far."""
        self._listed: set[str] = set()

    def take(self) -> set[str]:
        """What was logged since the last call."""
        names, self.names = self.names, set()
        self._folders.clear()
        self._listed.clear()
        return {name for name in names if not (name.startswith("stat:") and f"file:{name[5:]}" in names)}

    def open(self, path: str, flags: int, mode: int = 0) -> None:
        if flags & os.O_TRUNC or (flags & os.O_EXCL and mode & 0o777 == _TEMPORARY_MODE):
            self.replace(path, follows=True)
        elif flags & (os.O_WRONLY | os.O_EXCL):
            self.ensure(path)
        else:
            self.read(path)

    def read(self, path: str) -> None:
        self._note("file", _source_of(path))

    def examine(self, path: str) -> None:
        self._note("stat", path)

    def read_attribute(self, path: str) -> None:
        """Setting an extended attribute moves the file's change time."""
        self._note("status", path)

    def execute(self, path: str) -> None:
        """The kernel itself opens a script's interpreter."""
        self.read(path)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                line = file.readline(256)
            if line.startswith(b"#!") and (words := line[2:].split()):
                self.read(os.path.abspath(os.fsdecode(words[0])))

    def list(self, path: str) -> None:
        real = self._counted(path)
        if real in self._created:
            self.names.add(f"absent:{real}")
        elif real and real not in self._listed:
            self._listed.add(real)
            try:
                self.names.add("\0".join([f"list:{real}", *entries(real)]))
            except OSError:
                self.names.add(f"list:{real}")

    def replace(self, path: str, follows: bool = False) -> None:
        """Overwriting or deleting."""
        if real := self._counted(path, follows):
            self._replaced.add(real)
            if not follows:  # it may have been a link to a folder
                self._folders.clear()

    def ensure(self, path: str) -> None:
        """Making a folder, or appending to a file, leaves whatever was there to be read."""
        if (real := self._counted(path)) and _mode(real) is None:
            self._created.add(real)

    def make_link(self, path: str) -> None:
        """Making a symbolic link fails where there is one already."""
        if _mode(path, follows=False) is None:
            self.replace(path)

    def move(self, source: str, target: str) -> None:
        """Renaming or hard-linking, after which the target holds what the source held."""
        if self._counted(source, follows=False) not in self._created:
            self.read(source)
        self.replace(target)

    def _note(self, kind: str, path: str) -> None:
        real = self._counted(path)
        if real is None:
            return
        mode = _mode(real)
        if mode is None:
            self.names.add(f"absent:{real}")
        elif real in self._created:
            if kind == "file" and stat.S_ISREG(mode):
                self.names.add(f"absent:{real}")
        elif stat.S_ISREG(mode):
            self.names.add(f"{kind}:{real}")
        elif stat.S_ISDIR(mode):
            self.names.add(f"folder:{real}")
        elif kind == "file" and stat.S_ISFIFO(mode):
            self.names.add("unobserved:server")

    def _counted(self, path: str, follows: bool = True) -> str | None:
        """The real path, unless it is one that no result depends on."""
        if _is_exempt(path):
            return None
        if is_installed(path):  # some installers link each file into a cache of their own
            return _unless(os.path.normpath(path), self._replaced)
        real = self._resolve(path, follows, _MOST_LINKS)
        return None if _is_exempt(real) else _unless(real, self._replaced)

    def _resolve(self, path: str, follows: bool, links_left: int) -> str:
        """As `os.path.realpath`, logging each link on the way."""
        folder, name = os.path.split(path)
        if folder == path:
            return "/"
        if folder not in self._folders:
            self._folders[folder] = self._resolve(folder, True, links_left)
        real = os.path.normpath(os.path.join(self._folders[folder], name))
        if not (follows and links_left and stat.S_ISLNK(_mode(real, follows=False) or 0)) or is_kernel(real):
            return real
        if real not in self._replaced:
            self.names.add(f"link:{real}")
        return self._resolve(os.path.join(os.path.dirname(real), _readlink(real)), True, links_left - 1)


def entries(folder: str) -> list[str]:
    """The names in a folder. A listing also tells folders from files, so a folder's name ends in a slash."""
    with os.scandir(folder) as found:
        return [entry.name + "/" * entry.is_dir(follow_symlinks=False) for entry in found]


def _unless(path: str, excluded: set[str]) -> str | None:
    return None if path in excluded else path


def _is_exempt(path: str) -> bool:
    if "/../" in path:
        return False
    return is_kernel(path) or "/__pycache__" in path or is_standard(path) or is_ours(path)


def _source_of(path: str) -> str:
    """Bytecode stands for the module that it was compiled from."""
    folder, cache, name = path.rpartition("/__pycache__/")
    return f"{folder}/{name.partition('.')[0]}.py" if cache and name.endswith(".pyc") else path


def _mode(path: str, follows: bool = True) -> int | None:
    try:
        return (_stat if follows else _lstat)(path).st_mode
    except (OSError, ValueError):
        return None
