"""Digests of files and folders. A file that has not changed is not read again."""

import hashlib
import os
import re
import stat
import time
import unicodedata
from pathlib import Path
from typing import NamedTuple

from anarres.common.memo import Memo
from anarres.repo import git
from anarres.repo.missing import Cause, affecting, declared_submodules, is_empty_submodule
from anarres.repo.tree import OUR_ENDINGS, Tree, has_our_name
from anarres.store.stamps import MANY, StampTable
from anarres_adapters.api.protocol import EXECUTABLE
from anarres_adapters.common.lfs import MAX_POINTER_SIZE, is_pointer

CLOCK_TICK = 20_000_000
"""Nanoseconds by which a file's timestamp may lag the clock."""
_SECOND = 1_000_000_000
_CHUNK = 1 << 20
_OUR_OUTPUT = re.compile(rb'^\s*\{\s*"schema_version": ?"anarres\.|name="generator" content="anarres-ci"')


class Content(NamedTuple):
    exact: str
    """The hex SHA-256 of the bytes."""
    portable: str
    """The same with CRLF read as LF in a text file, so that it does not depend on the checkout."""
    is_our_output: bool
    is_executable: bool
    is_lfs_pointer: bool

    @property
    def state(self) -> str:
        """For the store, to which a script that can no longer be run has changed."""
        return self.exact + EXECUTABLE * self.is_executable


class Digests(NamedTuple):
    """Those of `Content`, by name."""

    states: dict[str, str]
    portable: dict[str, str]

    def update(self, other: "Digests", prefix: str = "") -> None:
        for ours, theirs in zip(self, other, strict=True):
            ours.update((prefix + name, digest) for name, digest in theirs.items())

    def state(self) -> str:
        """One digest of the names and their states."""
        names = sorted(self.states)
        return hashlib.sha256(
            os.fsencode("\0".join([*names, *map(self.states.__getitem__, names)]))
        ).hexdigest()


def is_settled(status: os.stat_result, moment: int) -> bool:
    """Whether a file last changed before `moment`. The change time, since no program can set that back."""
    whole_seconds = status.st_ctime_ns % _SECOND == 0  # a file system that keeps nothing finer
    return status.st_ctime_ns < moment - (2 * _SECOND if whole_seconds else 0)


class Contents:
    def __init__(self, tree: Tree, memo: Memo, tables: Path | None = None) -> None:
        """`tables` is where the digests of large folders are kept."""
        self._tree, self._trees = tree, {tree.top: tree}
        self._memo, self._tables = memo, tables
        self._sources: dict[str, Digests] = {}
        self._ignored_data: dict[str, dict[str, str]] = {}
        self._stand_ins: dict[str, Cause] = {}
        """The LFS pointers and empty submodules that have been met in sources."""

    def of_file(self, path: str) -> Content | None:
        """None unless it is a regular file."""
        try:
            status = os.stat(path)
        except (OSError, ValueError):
            return None
        if not stat.S_ISREG(status.st_mode):
            return None
        stamp = f"2 {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns} {status.st_ino}"
        kept = self._memo.get(path, stamp)
        if kept is not None:
            return Content(kept[0], kept[1] or kept[0], kept[2], bool(status.st_mode & stat.S_IXUSR), kept[3])
        # A second edit within the clock's tick would leave the stamp as it is.
        settled = is_settled(status, time.time_ns() - CLOCK_TICK)
        content = _read(path)
        if settled:
            portable = "" if content.portable == content.exact else content.portable
            self._memo.put(
                path, stamp, [content.exact, portable, content.is_our_output, content.is_lfs_pointer]
            )
        return content

    def of_source(self, path: str) -> Digests:
        """The files that a revision of `path` covers, by name from it; a file goes by its own name."""
        if path not in self._sources:
            self._sources[path] = self._digests(path)
        return self._sources[path]

    def was_edited(self, path: str) -> bool:
        """Whether the files of a source no longer hold what this look first found."""
        if path in self._ignored_data and self._ignored_data[path] != self._data_digests(path):
            return True
        return path in self._sources and self._sources[path] != self._digests(path)

    def not_checked_out(self) -> dict[str, Cause]:
        """See `Tree.not_checked_out`; for the project's repository and any other that a source lies in."""
        return {
            path: why for tree in list(self._trees.values()) for path, why in tree.not_checked_out.items()
        }

    def missing(self, path: str) -> dict[str, Cause]:
        """What this checkout lacks of a file or folder, by absolute path."""
        if os.path.isdir(path):
            self.of_source(path)
            found = affecting(dict(self._stand_ins), path)
        else:
            is_small = os.path.isfile(path) and os.path.getsize(path) <= MAX_POINTER_SIZE
            content = self.of_file(path) if is_small else None
            found = {path: "lfs"} if content and content.is_lfs_pointer else {}
        found = {name: cause for name, cause in found.items() if not self._is_fixture(name)}
        return found | affecting(self.not_checked_out(), os.path.realpath(path))

    def _is_fixture(self, path: str) -> bool:
        exported = path.partition("/.anarres/commits/")[2].partition("/")[2]
        return (exported or self._tree.relative(path)) in self._tree.never_filtered

    def _digests(self, path: str) -> Digests:
        if os.path.isdir(path):
            return self._of_folder(path)
        content, name = self.of_file(path), os.path.basename(path)
        return Digests({name: content.state}, {name: content.portable}) if content else Digests({}, {})

    def _of_folder(self, folder: str) -> Digests:
        names = self.covered(folder)[0]
        if len(names) < MANY or self._tables is None:
            return self._gathered(folder, names)
        table = StampTable(self._tables, folder, names)
        moment = time.time_ns() - CLOCK_TICK
        others = []
        for row in table.stale_rows():
            path = f"{folder}/{names[row]}"
            content = _read(path) if table.is_file(row) else None
            if content and not (content.is_our_output or content.is_lfs_pointer):
                table.put(row, content.state, content.portable, is_settled(os.stat(path), moment))
            else:
                others.append(names[row])
        table.save()
        found = Digests(*table.digests(without=others))
        found.update(self._gathered(folder, others))
        return found

    def _gathered(self, folder: str, names: list[str]) -> Digests:
        found = Digests({}, {})
        for name in names:
            path = f"{folder}/{name}"
            if content := self.of_file(path):
                if content.is_lfs_pointer:
                    self._stand_ins[path] = "lfs"
                if not content.is_our_output:
                    found.states[name], found.portable[name] = content.state, content.portable
            elif os.path.islink(path):
                target = hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
                found.states[name] = found.portable[name] = target
            elif os.path.isdir(path):  # a submodule
                if is_empty_submodule(path, in_git=False):
                    self._stand_ins[path] = "submodule"
                found.update(self.of_source(path), f"{name}/")
        return found

    def executables(self, path: str) -> list[str]:
        """Those of a source's files that a clean clone would have executable."""
        if (indexed := self.indexed_executables(path)) is not None:
            return indexed
        return [name for name, state in self.of_source(path).states.items() if state.endswith(EXECUTABLE)]

    def indexed_executables(self, path: str) -> list[str] | None:
        """The same by git's index; None where git goes by the file system."""
        tree = self._tree_for(os.path.realpath(path)) if os.path.isdir(path) else None
        if tree is None or tree.indexed_executables is None:
            return None
        below = tree.relative(os.path.realpath(path))
        names = sorted(self.of_source(path).states)
        return [name for name in names if os.path.normpath(f"{below}/{name}") in tree.indexed_executables]

    def covered(self, folder: str) -> tuple[list[str], list[str]]:
        """The names in a folder that count, and the untracked ones that do not.

        Once git tracks any file of the folder only tracked files count, since a clean clone has no others.
        """
        folder = os.path.realpath(folder)
        tree = self._tree_for(folder)
        below = tree.relative(folder) or "."
        skip = 0 if below == "." else len(below) + 1
        names = [
            name for name in tree.under(below) if not (name.endswith(OUR_ENDINGS) and has_our_name(name))
        ]
        is_tracked = tree.tracked
        tracked = [name[skip:] for name in names if is_tracked[name]]
        untracked = (
            [name[skip:] for name in names if not is_tracked[name]] if len(tracked) < len(names) else []
        )
        return (tracked, untracked) if tracked else (untracked, [])

    def _tree_for(self, folder: str) -> Tree:
        top = git.top_of(folder)
        if top is not None:
            tree = self._trees.setdefault(top, Tree(top))
            if tree.under(tree.relative(folder) or "."):
                return tree
        return self._trees.setdefault(folder, Tree(folder))  # outside git, or wholly ignored by it

    def ignored(self, folder: str) -> list[str]:
        """The files in a folder that git ignores, but for litter and those that `covered` counts."""
        if not os.path.isdir(folder):
            return []
        folder = os.path.realpath(folder)
        tree = self._tree_for(folder)
        prefix = "" if folder == tree.top else f"{tree.relative(folder)}/"
        entries = [name[len(prefix) :] for name in tree.ignored if name.startswith(prefix)]
        if not tree.in_git or not (entries or ".gitmodules" in tree.tracked):
            return []
        from anarres.repo.ignored import files_at

        found = set(files_at(folder, entries))
        for module in declared_submodules(tree.top):
            if module.startswith(prefix) and not is_empty_submodule(f"{tree.top}/{module}", in_git=True):
                found.update(
                    f"{module[len(prefix) :]}/{name}" for name in self.ignored(f"{tree.top}/{module}")
                )
        return sorted(name for name in found if prefix + name not in tree.tracked)

    def ignored_data(self, path: str) -> dict[str, str]:
        """The portable digests of the data among those, by name."""
        if path not in self._ignored_data:
            self._ignored_data[path] = self._data_digests(path)
        return self._ignored_data[path]

    def _data_digests(self, folder: str) -> dict[str, str]:
        if not (names := self.ignored(folder)):
            return {}
        from anarres.repo.ignored import is_data

        found = {name: self.of_file(f"{folder}/{name}") for name in names if is_data(name)}
        return {name: each.portable for name, each in found.items() if each and not each.is_our_output}

    def revision(self, path: str, with_ignored_data: bool = False) -> str:
        """`sha256:` and a file's digest, or that of a folder's listing in `sha256sum`'s format."""
        found = self.of_source(path).portable
        if with_ignored_data:
            found = found | self.ignored_data(path)
        if not os.path.isdir(path) and found:
            return f"sha256:{found[os.path.basename(path)]}"
        if all(map(str.isascii, found)):  # the usual case, in which text sorts as its bytes do
            listing = "".join([f"{found[name]}  {name}\n" for name in sorted(found)]).encode()
        else:
            rows = sorted(
                (os.fsencode(unicodedata.normalize("NFC", name)), sha) for name, sha in found.items()
            )
            listing = b"".join(b"%s  %s\n" % (sha.encode(), name) for name, sha in rows)
        return f"sha256:{hashlib.sha256(listing).hexdigest()}"


def _read(path: str) -> Content:
    exact, portable = hashlib.sha256(), hashlib.sha256()
    with open(path, "rb", buffering=0) as file:
        chunk = file.read(8000)
        is_text = b"\0" not in chunk  # git's own test
        is_ours = is_text and _OUR_OUTPUT.search(chunk, 0, 300) is not None
        is_lfs_pointer = len(chunk) <= MAX_POINTER_SIZE and is_pointer(chunk)
        held = b""
        while chunk:
            exact.update(chunk)
            if is_text:
                text = (held + chunk).replace(b"\r\n", b"\n")
                held = b"\r" if text.endswith(b"\r") else b""
                portable.update(text.removesuffix(held))
            chunk = file.read(_CHUNK)
        portable.update(held)
        is_executable = bool(os.fstat(file.fileno()).st_mode & stat.S_IXUSR)
    digests = exact.hexdigest(), (portable if is_text else exact).hexdigest()
    return Content(*digests, is_ours, is_executable, is_lfs_pointer)
