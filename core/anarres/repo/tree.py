"""Which files a project has: those that git lists or, outside git, those on disk."""

import os
from bisect import bisect_left
from functools import cached_property

from anarres.errors import AnarresError
from anarres.repo import git
from anarres.repo.missing import Cause, declared_submodules, is_empty_submodule, left_out_by_sparse_checkout

MANIFEST = "anarres.toml"
ENVELOPE = "anarres.describe.json"
LOCK = "anarres.lock.json"
MAX_WALKED_FILES = 500_000

_OUR_NAMES = {MANIFEST, LOCK, "profile-input.json", "attempts.parquet"}
OUR_ENDINGS = (*_OUR_NAMES, ".describe.json")
"""A quick test that every path with one of our names passes."""
_LITTER = {
    ".git",
    ".anarres",
    "__pycache__",
    ".DS_Store",
    ".ipynb_checkpoints",
    ".pytest_cache",
    ".mypy_cache",
}
_LOGS = ("MUJOCO_LOG.TXT", "MJMODEL.TXT", "MJDATA.TXT")  # MuJoCo writes these wherever it runs
_NEVER = (".pyc", *_LOGS)  # even if tracked
_LITTER_ENDINGS = (".egg-info", ".anarres-tmp", ".swp", "~", *_NEVER)


def is_litter(name: str) -> bool:
    """Whether a file or folder of this name is what tools leave behind."""
    return name in _LITTER or name.endswith(_LITTER_ENDINGS)


def has_our_name(path: str) -> bool:
    return path.rpartition("/")[2] in _OUR_NAMES or path.endswith(".describe.json")


class Tree:
    """The files below `top`, as POSIX paths from it. A submodule is one name."""

    def __init__(self, top: str) -> None:
        self.top = top
        self.in_git = git.top_of(top) == top
        self._called: dict[str, list[str]] = {}

    @cached_property
    def tracked(self) -> dict[str, bool]:
        """Each file that is not ignored, and whether it is in git's index."""
        if not self.in_git:
            return dict.fromkeys(self._walk(), False)
        indexed = git.names(self.top, "ls-files", "-z", "--cached")
        others = git.names(self.top, "ls-files", "-z", "--others", "--exclude-standard")
        marks = (name for name in (*indexed, *others) if name.endswith("/pyvenv.cfg")) if others else ()
        venvs = tuple(name.removesuffix("pyvenv.cfg") for name in marks)
        # A name that ends in a slash is a nested repository.
        others = [
            name
            for name in others
            if not (name.endswith("/") or name.startswith(venvs) or _holds_litter(name))
        ]
        found = dict.fromkeys([name for name in indexed if not name.endswith(_NEVER)], True)
        found.update(dict.fromkeys(others, False))
        return found

    @cached_property
    def names(self) -> list[str]:
        return sorted(self.tracked)

    @cached_property
    def ignored(self) -> list[str]:
        """What git ignores, sorted. A folder that is wholly ignored is one name."""
        asked = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        return sorted(name.rstrip("/") for name in git.names(self.top, *asked)) if self.in_git else []

    @cached_property
    def not_checked_out(self) -> dict[str, Cause]:
        """By absolute path: the empty submodules, and what a sparse checkout leaves out."""
        found: dict[str, Cause] = {
            f"{self.top}/{name}": "submodule"
            for name in declared_submodules(self.top)
            if (not self.in_git or name in self.tracked)
            and is_empty_submodule(f"{self.top}/{name}", self.in_git)
        }
        for name in left_out_by_sparse_checkout(self.top) if self.in_git else ():
            found[f"{self.top}/{name}"] = "sparse"
        return found

    @cached_property
    def never_filtered(self) -> set[str]:
        """The files with the attribute `-filter`, which are meant as they are, even as LFS pointers."""
        if not self.in_git:
            return set()
        asked = ("ls-files", "-z", "--", ":(attr:-filter)")
        listed = git.git(self.top, *asked, variables={"GIT_LITERAL_PATHSPECS": "0"})
        return set(os.fsdecode(listed).split("\0"))

    @cached_property
    def indexed_executables(self) -> set[str] | None:
        """The files that git's index marks executable, where `core.fileMode` is off; else None."""
        asked = ("config", "--type=bool", "--default=true", "core.fileMode")
        if not self.in_git or git.git(self.top, *asked).strip() == b"true":
            return None
        records = git.names(self.top, "ls-files", "-z", "--stage")
        return {record.partition("\t")[2] for record in records if record.startswith("100755")}

    def called(self, file_name: str) -> list[str]:
        """The names of the files that are called so, in any folder."""
        if file_name not in self._called:
            alike = [name for name in self.names if name.endswith(file_name)]
            self._called[file_name] = [name for name in alike if name.rpartition("/")[2] == file_name]
        return self._called[file_name]

    def under(self, folder: str) -> list[str]:
        """The names below a folder that is given from the top; the top itself is `.`."""
        if folder == ".":
            return self.names
        return self.names[bisect_left(self.names, f"{folder}/") : bisect_left(self.names, f"{folder}0")]

    def relative(self, path: str) -> str | None:
        """An absolute path from the top, or None if it lies outside."""
        if path == self.top:
            return "."
        prefix = os.path.join(self.top, "")
        return path[len(prefix) :] if path.startswith(prefix) else None

    def _walk(self) -> list[str]:
        found: list[str] = []
        for folder, subfolders, files in os.walk(self.top):
            if folder != self.top and ("pyvenv.cfg" in files or ".git" in files or ".git" in subfolders):
                subfolders.clear()
                continue
            subfolders[:] = [name for name in subfolders if not is_litter(name)]
            links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
            prefix = "" if folder == self.top else f"{self.relative(folder)}/"
            found += (prefix + name for name in files + links if not is_litter(name))
            if len(found) > MAX_WALKED_FILES:
                raise AnarresError(
                    f"{self.top} is not in a git repository and holds over {MAX_WALKED_FILES:,} files. "
                    "Run the command in the project's own folder."
                )
        return found


def _holds_litter(path: str) -> bool:
    return any(map(is_litter, path.split("/")))
