"""The present state of each thing that a result may depend on.

The names are those of `anarres_adapters.worker.watch`, with paths from the repository's top where they lie
within it, and these: `source:PATH` for what a revision covers, `digests:PATH` for the same where no file
was opened, `modes:PATH` for which of those files git calls executable, `python:PATH` for an interpreter,
`data:PATH` for a folder's git-ignored data, and `image:NAME` for a Docker image.
"""

import os
import re
from collections.abc import Callable, Iterable, Sequence, Set

from anarres.repo.tree import Tree, has_our_name, is_litter
from anarres.store.contents import Contents
from anarres.store.results import key_of
from anarres.store.stat_cache import is_settled
from anarres.store.variables import ABSENT, Variables
from anarres_adapters.worker.file_log import entries
from anarres_adapters.worker.places import is_installed, is_system
from anarres_adapters.worker.secrets.keyed import keyed_digest
from anarres_adapters.worker.secrets.names import LARGEST_SECRETS_FILE, is_listed

_PRESENT = ("file", "stat", "folder", "link")
_ASKS_FOR_STATUS = ["getmtime", "getctime", "st_mtime", "st_ctime", ".st_size"]


class Inputs:
    """Each state is worked out once, so an instance does not see later edits."""

    def __init__(self, tree: Tree, contents: Contents, variables: Variables) -> None:
        self._tree, self._contents, self.variables = tree, contents, variables
        self._states: dict[str, str] = {}
        self._images: dict[str, str] | None = None
        self._listings: dict[str, list[str]] = {}
        self._seen_listings: dict[str, set[str]] = {}
        """By folder, the states of its listing that workers have seen."""
        self._readers: dict[str, Callable[[str], str]] = {
            "file": lambda path: self.private_digest(path, self._file(path)),
            "stat": self._stat,
            "status": _status,
            "link": self._link,
            "folder": lambda path: "folder" if os.path.isdir(path) else ABSENT,
            "absent": lambda path: "present" if os.path.exists(path) else ABSENT,
            "list": lambda path: key_of(self._listing(path)),
            "module": lambda path: _bare_names(self._candidates(path)),
            "source": lambda path: contents.of_source(path).state(),
            "digests": lambda path: self.state(self.name("source", path), ""),
            "modes": lambda path: key_of(contents.indexed_executables(path)),
            "data": lambda path: key_of(contents.ignored_data(path)),
            "python": self._interpreter,
            "unobserved": lambda _: "unobserved",
        }

    def name(self, kind: str, path: str) -> str:
        return f"{kind}:{self._tree.relative(path) or path}"

    def from_worker(self, name: str) -> str:
        kind, _, rest = name.partition(":")
        if kind == "list":
            rest, *names = rest.split("\0")
            self._seen_listings.setdefault(rest, set()).add(key_of(_listed(names)))
        return self.name(kind, rest) if rest.startswith("/") and kind != "env" else name

    def path(self, name: str) -> str:
        path = name.partition(":")[2]
        return path if path.startswith("/") else self._tree.top if path == "." else f"{self._tree.top}/{path}"

    def state(self, name: str, python: str) -> str:
        kind, _, rest = name.partition(":")
        if kind == "env":
            return self.variables.state(rest, python)
        if kind == "image":
            images = self._images  # read once, since another thread may drop it
            if images is None:
                images = self._images = _image_ids()
            return images.get(_short_name(rest), ABSENT)
        if name not in self._states:
            self._states[name] = self._readers[kind](self.path(name))
        return self._states[name]

    def holds(self, name: str, state: str, python: str) -> bool:
        """An image that was pruned, or that this machine never had, has not changed."""
        now = self.state(name, python)
        return now == state or (now == ABSENT and name.startswith("image:"))

    def forget_images(self) -> None:
        """A trial may have pulled one."""
        self._images = None

    def is_private(self, path: str) -> bool:
        """Whether a file may hold a password: it is small, and not git's, a package's or the system's."""
        if is_installed(path):
            return False
        name = self._tree.relative(path)
        if is_listed(name, self._tree.tracked) if name else is_system(path) or path.endswith(".py"):
            return False
        return os.path.isfile(path) and os.path.getsize(path) <= LARGEST_SECRETS_FILE

    def private_digest(self, path: str, digest: str) -> str:
        return keyed_digest(digest) if self.is_private(path) else digest

    def mention_any(self, variables: Sequence[str], names: Iterable[str]) -> bool:
        """Whether any of the files among these inputs holds the name of one of the variables."""
        return any(
            self.variables.is_mentioned(variables, self.path(name), self.state(name, ""))
            for name in names
            if name.startswith("file:")
        )

    def statuses(self, names: Set[str]) -> set[str]:
        """More inputs for code that asks for times or sizes, as when it picks the newest file.

        No system call shows which fields of a `stat` are used, so this goes by what the code mentions.
        """
        modules = {name for name in names if name.endswith(".py")}
        if not self.mention_any(_ASKS_FOR_STATUS, modules):
            return set()
        paths = {self.path(name) for name in names - modules if name.startswith(("file:", "stat:"))}
        for folder in (self.path(name) for name in names if name.startswith("list:")):
            paths.update(f"{folder}/{name.rstrip('/')}" for name in self._listing(folder))
        paths.update(self.path(name) for name in names if name.startswith("folder:"))
        return {self.name("status", path) for path in paths}

    def was_unchanged(self, name: str, state: str, since: int) -> bool:
        """Whether `state` is what work that began after the moment `since` must have seen."""
        kind, path = name.partition(":")[0], self.path(name)
        if kind in (*_PRESENT, "absent") and (state == ABSENT) != (kind == "absent"):
            return False
        if "/.anarres/commits/" in path:  # we wrote it, perhaps a moment ago, and it never changes
            return True
        paths: Iterable[str] = ()
        if kind in ("file", "stat") and is_installed(path):
            # An installer that hard-links, as uv does, moves the change time whenever it serves another
            # virtualenv. An install into this one shows in the listing of site-packages.
            return os.path.isfile(path) and os.stat(path).st_mtime_ns < since
        if kind == "link":
            return os.path.islink(path) and is_settled(os.lstat(path), since)
        if kind == "status":
            return os.path.exists(path) and is_settled(os.stat(path), since)
        if kind in ("file", "stat") or (kind == "source" and not os.path.isdir(path)):
            paths = [path]
        elif kind == "module":
            self._listings.pop(os.path.dirname(path), None)
            paths = self._candidates(path)
            if state != _bare_names(paths):
                return False
        elif kind == "list":
            return self._seen_listings.get(path, set()) | {key_of(_list(path))} == {state}
        elif kind == "data":
            paths = [f"{path}/{name}" for name in self._contents.ignored_data(path)]
        elif kind == "source":
            paths = [f"{path}/{name}" for name in self._contents.of_source(path).states]
        return _are_settled(paths, since)

    def _file(self, path: str) -> str:
        try:
            content = self._contents.of_file(path)
        except OSError:
            return "unreadable"
        return content.state if content else ABSENT

    def _stat(self, path: str) -> str:
        """Code may pick the newest file. Git and installers set times anew, so theirs go by content."""
        if is_installed(path) or is_listed(self._tree.relative(path) or "", self._tree.tracked):
            return self._file(path)
        try:
            status = os.stat(path)
        except OSError:
            return ABSENT
        return f"{status.st_mode} {status.st_size} {status.st_mtime_ns}"

    def _link(self, path: str) -> str:
        try:
            target = os.readlink(path)
        except OSError:
            return ABSENT
        return f"to {self._tree.relative(target) or target}"

    def _listing(self, folder: str) -> list[str]:
        names = self._listings.get(folder)  # read once, since another thread may drop it
        if names is None:
            names = self._listings[folder] = _list(folder)
        return names

    def _candidates(self, stem: str) -> list[str]:
        """The files and folders that could answer an import, given as FOLDER/NAME."""
        folder, module = os.path.split(stem)
        found = [
            f"{folder}/{name.rstrip('/')}"
            for name in self._listing(folder)
            if name.startswith(module)
            and (name.rstrip("/") == module or (name[len(module)] == "." and name.endswith((".py", ".so"))))
        ]
        return found + [path for path in [f"{stem}/__init__.py"] if stem in found and os.path.isfile(path)]

    def _interpreter(self, python: str) -> str:
        real = os.path.realpath(python)
        configuration = os.path.join(os.path.dirname(os.path.dirname(python)), "pyvenv.cfg")
        files = [self._file(path) for path in (real, configuration, "/etc/localtime")]
        return key_of([real, files, self.variables.of_interpreter(python), os.uname().machine])


def _status(path: str) -> str:
    try:
        status = os.stat(path)
    except OSError:
        return ABSENT
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"


def _are_settled(paths: Iterable[str], since: int) -> bool:
    try:
        return all(os.path.isdir(path) or is_settled(os.stat(path), since) for path in paths)
    except OSError:
        return False


def _bare_names(paths: Iterable[str]) -> str:
    return " ".join(map(os.path.basename, paths))


def _list(folder: str) -> list[str]:
    try:
        return _listed(entries(folder))
    except OSError:
        return []


def _listed(names: Iterable[str]) -> list[str]:
    """Those that count, sorted."""
    return sorted(name for name in names if _counts(name.rstrip("/")))


def _counts(name: str) -> bool:
    return name.endswith(".egg-info") or not (is_litter(name) or has_our_name(name))


def _image_ids() -> dict[str, str]:
    """The local Docker images' ids, by `NAME:TAG`, as `_short_name` spells it. Empty without an engine."""
    import subprocess

    words = ["docker", "image", "ls", "--no-trunc", "--format", "{{.Repository}}:{{.Tag}} {{.ID}}"]
    try:
        listing = subprocess.run(
            words, stdin=subprocess.DEVNULL, capture_output=True, timeout=60, check=False
        )
    except (OSError, subprocess.TimeoutExpired):
        return {}
    rows = (line.partition(" ") for line in listing.stdout.decode(errors="replace").splitlines())
    return {_short_name(name): identifier for name, _, identifier in rows}


def _short_name(image: str) -> str:
    name = re.sub(r"^(docker\.io/)?(library/)?", "", image)
    return name if ":" in name.rpartition("/")[2] else f"{name}:latest"
