"""The present state of each thing that a result may depend on.

The names are those of `anarres_adapters.worker.watch`, with paths from the repository's top where they lie
within it, and these: `source:PATH` for what a revision covers, `digests:PATH` for the same where no file
was opened, `modes:PATH` for which of those files git calls executable, `python:PATH` for an interpreter, and
`native:FOLDER` or `program:FOLDER` for what that environment may have read unseen.
"""

import os
from collections.abc import Callable, Iterable

from anarres.contents import Contents, is_settled
from anarres.interpreters import variables_for
from anarres.store.results import key_of
from anarres.store.unseen import Unseen
from anarres.tree import Tree, has_our_name, is_litter
from anarres_adapters.worker.places import is_installed

ABSENT = "absent"
_LARGE = 64 << 20
# A shell or a hook runner sets these anew for each command.
_VOLATILE = {"_", "OLDPWD", "PWD", "SHLVL", "PRE_COMMIT", "PYTEST_CURRENT_TEST", "FORCE_COLOR", "NO_COLOR"}
# Each terminal and login has its own of these.
_OF_THE_LOGIN = ("SSH_", "TERM_", "TMUX", "ITERM_", "VSCODE_", "XDG_SESSION_", "DBUS_", "GPG_TTY", "WINDOWID")
# Python, the loader and the simulators read these from C.
_READ_UNSEEN = ("PYTHON", "LD_", "DYLD_", "MUJOCO_", "CUDA_", "NPY_", "OPENBLAS_", "OMP_", "MKL_")


class Inputs:
    """Each state is worked out once, so an instance serves one look at the project."""

    def __init__(self, tree: Tree, contents: Contents, unseen: Unseen) -> None:
        self._tree, self._contents, self._unseen = tree, contents, unseen
        self._states: dict[str, str] = {}
        self._listings: dict[str, list[str]] = {}
        self._witnessed: dict[str, set[str]] = {}
        """By folder, the states of its listing that workers have seen."""
        self._variables: dict[str, dict[str, str]] = {}
        self._readers: dict[str, Callable[[str], str]] = {
            "file": self._file,
            "folder": lambda path: "folder" if os.path.isdir(path) else ABSENT,
            "absent": lambda path: "present" if os.path.exists(path) else ABSENT,
            "list": lambda path: key_of(self._listing(path)),
            "module": lambda path: _bare_names(self._candidates(path)),
            "source": lambda path: contents.of_source(path).state(),
            "digests": lambda path: self.state(self.name("source", path), ""),
            "modes": lambda path: key_of(contents.indexed_executables(path)),
        }

    def name(self, kind: str, path: str) -> str:
        return f"{kind}:{self._tree.relative(path) or path}"

    def from_worker(self, name: str) -> str:
        kind, _, rest = name.partition(":")
        if kind == "list":
            rest, *names = rest.split("\0")
            self._witnessed.setdefault(rest, set()).add(key_of(_listed(names)))
        return self.name(kind, rest) if rest.startswith("/") and kind != "env" else name

    def path(self, name: str) -> str:
        path = name.partition(":")[2]
        return path if path.startswith("/") else self._tree.top if path == "." else f"{self._tree.top}/{path}"

    def state(self, name: str, python: str) -> str:
        kind, _, rest = name.partition(":")
        if kind == "env":
            return self._variable(rest, python)
        if name not in self._states:
            if kind in ("native", "program"):
                paths = self._unseen.files(kind, rest)
                self._states[name] = key_of({self.name("", p): s for p in paths if (s := self._data(p))})
            elif kind == "python":
                self._states[name] = self._interpreter(self.path(name))
            else:
                self._states[name] = self._readers[kind](self.path(name))
        return self._states[name]

    def newest_unseen(self, name: str) -> str:
        """Of the files behind a `native:` or `program:` input, the one changed last, from the top."""
        kind, _, folder = name.partition(":")
        paths = filter(self._data, self._unseen.files(kind, folder))
        newest = max(paths, key=lambda path: os.stat(path).st_ctime_ns, default=None)
        return (self._tree.relative(newest) or newest) if newest else "gone"

    def was_steady(self, name: str, state: str, since: int) -> bool:
        """Whether `state` is what work that began after the moment `since` must have seen."""
        kind, _, rest = name.partition(":")
        path = self.path(name)
        if kind in ("file", "folder", "absent") and (state == ABSENT) != (kind == "absent"):
            return False
        if "/.anarres/commits/" in path:  # we wrote it, perhaps a moment ago, and it never changes
            return True
        paths: Iterable[str] = ()
        if kind == "file" and is_installed(path):
            # An installer that hard-links, as uv does, moves the change time whenever it serves another
            # virtualenv. An install into this one shows in the listing of site-packages.
            return os.path.isfile(path) and os.stat(path).st_mtime_ns < since
        if kind == "file":
            paths = [path]
        elif kind == "module":
            self._listings.pop(os.path.dirname(path), None)
            paths = self._candidates(path)
            if state != _bare_names(paths):
                return False
        elif kind == "list":
            return self._witnessed.get(path, set()) | {key_of(_list(path))} == {state}
        elif kind == "source":
            paths = (
                [f"{path}/{name}" for name in self._contents.of_source(path).states]
                if os.path.isdir(path)
                else [path]
            )
        elif kind in ("native", "program"):
            paths = filter(self._data, self._unseen.files(kind, rest))
        return _are_settled(paths, since)

    def _file(self, path: str) -> str:
        try:
            content = self._contents.of_file(path)
        except OSError:
            return "unreadable"
        return content.state if content else ABSENT

    def _data(self, path: str) -> str | None:
        """Nobody asked for this file: a large one goes by size and time, and our own outputs not at all."""
        try:
            status = os.stat(path)
            if status.st_size > _LARGE:
                return f"{status.st_size} {status.st_mtime_ns}"
            content = self._contents.of_file(path)
        except OSError:
            return None
        return content.state if content and not content.is_our_output else None

    def _listing(self, folder: str) -> list[str]:
        names = self._listings.get(folder)  # one look, since another thread may drop it
        if names is None:
            names = self._listings[folder] = _list(folder)
        return names

    def _candidates(self, stem: str) -> list[str]:
        """The files and folders that could answer an import, given as FOLDER/NAME."""
        folder, module = os.path.split(stem)
        found = [
            f"{folder}/{name}"
            for name in self._listing(folder)
            if name.startswith(module)
            and (name == module or (name[len(module)] == "." and name.endswith((".py", ".so"))))
        ]
        return found + [path for path in [f"{stem}/__init__.py"] if stem in found and os.path.isfile(path)]

    def _variables_of(self, python: str) -> dict[str, str]:
        if python not in self._variables:
            self._variables[python] = variables_for(python)
        return self._variables[python]

    def _variable(self, name: str, python: str) -> str:
        """A digest, since the value may be a secret."""
        variables = self._variables_of(python)
        if name == "*":
            return key_of({key: value for key, value in variables.items() if _is_lasting(key)})
        return key_of(variables[name]) if name in variables and _is_lasting(name) else ABSENT

    def _interpreter(self, python: str) -> str:
        real = os.path.realpath(python)
        configuration = os.path.join(os.path.dirname(os.path.dirname(python)), "pyvenv.cfg")
        variables = {k: v for k, v in self._variables_of(python).items() if k.startswith(_READ_UNSEEN)}
        return key_of([real, self._file(real), self._file(configuration), variables, os.uname().machine])


def _are_settled(paths: Iterable[str], since: int) -> bool:
    try:
        return all(os.path.isdir(path) or is_settled(os.stat(path), since) for path in paths)
    except OSError:
        return False


def _bare_names(paths: Iterable[str]) -> str:
    return " ".join(map(os.path.basename, paths))


def _is_lasting(variable: str) -> bool:
    return variable not in _VOLATILE and not variable.startswith(_OF_THE_LOGIN)


def _list(folder: str) -> list[str]:
    try:
        return _listed(os.listdir(folder))
    except OSError:
        return []


def _listed(names: Iterable[str]) -> list[str]:
    """Those that count, sorted."""
    return sorted(
        name for name in names if name.endswith(".egg-info") or not (is_litter(name) or has_our_name(name))
    )
