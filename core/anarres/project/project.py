"""A project: its settings, its manifests, and the store and workers that serve them."""

import os
import threading
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from anarres.common.memo import Memo
from anarres.project.environment import Environment
from anarres.project.lookup import manifest_named
from anarres.project.manifest import read_manifest
from anarres.project.settings import PYPROJECT, Settings, has_settings, read_settings
from anarres.repo import git
from anarres.repo.tree import MANIFEST, Tree
from anarres.runner import interpreters
from anarres.store.backend import Backend, Folder
from anarres.store.cache import Cache
from anarres.store.contents import Contents
from anarres.store.inputs import Inputs
from anarres.store.results import Store
from anarres.store.variables import Variables

if TYPE_CHECKING:
    from anarres.runner.workers import Workers

_GENERATED = ".anarres"
UNPACKED_TOP = "ANARRES_UNPACKED_TOP"
"""A variable by which the Action names the top of a repository that was unpacked without git."""


def root_of(start: Path | str = ".") -> Path:
    """The nearest folder with settings, else the repository's top.

    Outside git and without settings it is the nearest folder with a `pyproject.toml`, else the working
    directory if that holds `start`, else the folder of `start`.
    """
    folder = Path(start).resolve()
    folder = folder if folder.is_dir() else folder.parent
    top = _top_of(folder)
    for parent in (folder, *folder.parents):
        if str(parent) == top or has_settings(parent):
            return parent
    for parent in (folder, *folder.parents):
        if (parent / PYPROJECT).is_file():
            return parent
    return Path.cwd() if folder.is_relative_to(Path.cwd()) else folder


def _top_of(folder: Path) -> str | None:
    unpacked = os.environ.get(UNPACKED_TOP)
    return git.top_of(str(folder)) or (unpacked if unpacked and folder.is_relative_to(unpacked) else None)


def has_store(root: Path) -> bool:
    return (root / _GENERATED).is_dir()


class Project:
    """One look at a project. It reads each thing once, so open another to see later edits.

    Use it in a `with` block, which stops its workers. `python` is `--python`; without `cache`, nothing in
    `.anarres/` is trusted.
    """

    def __init__(self, root: Path, python: str | None = None, cache: bool = True) -> None:
        self.root = root
        self.generated = root / _GENERATED
        self.tree = Tree(_top_of(root) or str(root))
        self._python = python and interpreters.named(python, Path.cwd(), "--python")
        self.uses_cache = cache
        self._digests = Memo(self.generated / "digests.json" if cache else None)
        self.parsed = Memo(self.generated / "parsed.json" if cache else None)
        self.contents = Contents(self.tree, self._digests, self.generated / "folders" if cache else None)
        self.settings: Settings = read_settings(root, self.parsed)
        self.store = Store(self._backend())
        self.cache = Cache(self.store, Inputs(self.tree, self.contents, Variables(self._digests)))
        self._workers: Workers | None = None
        self._starting = threading.Lock()

    @classmethod
    def find(cls, start: Path | str = ".", python: str | None = None, cache: bool = True) -> "Project":
        return cls(root_of(start), python, cache)

    def __enter__(self) -> "Project":
        return self

    def __exit__(self, *_: object) -> None:
        if self._workers is not None:
            self._workers.close()
        self._digests.save()
        self.parsed.save()

    @property
    def workers(self) -> "Workers":
        from anarres.runner.workers import Workers

        with self._starting:  # from Python 3.12, `cached_property` would give each thread its own
            self._workers = self._workers or Workers(self.tree)
            return self._workers

    def manifests(self, below: Path | None = None) -> list[Path]:
        """The manifests that git does not ignore and the settings do not exclude."""
        folder = self.tree.relative(str(below or self.root)) or "."
        names = (
            name for name in self.tree.called(MANIFEST) if folder == "." or name.startswith(f"{folder}/")
        )
        paths = (Path(self.tree.top, name) for name in names)
        return [path for path in paths if not self.excludes(path) and path.is_file()]

    @cached_property
    def may_hold_others(self) -> bool:
        """Whether a folder in the repository could have settings of its own, and so be another project."""
        return any("/" in name for name in self.tree.called(PYPROJECT))

    def excludes(self, path: Path) -> bool:
        if not self.settings.exclude:
            return False
        name = os.path.relpath(path, self.root)
        patterns = (pattern.removeprefix("./").strip("/") for pattern in self.settings.exclude)
        return any(
            fnmatchcase(name, form)
            for pattern in patterns
            for stem in (pattern, pattern.removeprefix("**/"))
            for form in (stem, f"{stem}/*")
        )

    def environment(self, path: Path | str) -> Environment:
        """The environment whose manifest is at `path` or in that folder, or whose id that is."""
        return Environment(self, read_manifest(manifest_named(self, Path(path)), self.parsed))

    def python(self, setting: str | None, folder: Path) -> str:
        """The interpreter for something in `folder` whose settings name `setting`."""
        if self._python:
            return self._python
        if setting:
            return interpreters.named(setting, self.root, f"The `python` setting in {PYPROJECT}")
        return interpreters.nearest(folder)

    def relative(self, path: Path) -> str:
        """A path from the repository's top, as findings give it."""
        return self.tree.relative(str(path)) or str(path)

    def _backend(self) -> Backend | None:
        if self.uses_cache and (url := os.environ.get("ANARRES_STORE") or self.settings.store):
            from anarres.store.remote import backend

            return backend(url, self.root)
        return Folder(self.generated / "store") if self.uses_cache else None
