"""The digests of files and source folders, and which of their files a revision covers."""

import hashlib
import os
import unicodedata
from pathlib import Path
from typing import NamedTuple

from anarres.repo import git
from anarres.repo.missing import Cause, affecting, declared_submodules, is_empty_submodule
from anarres.repo.tree import OUR_ENDINGS, Tree, has_our_name
from anarres.store.stat_cache import Content, StatCache
from anarres_adapters.api.protocol import EXECUTABLE
from anarres_adapters.common.lfs import MAX_POINTER_SIZE

_LARGE_FOLDER = 1000
"""From this many files a folder has its own cache file, which only commands that need it load."""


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


class Contents:
    def __init__(self, tree: Tree, home: Path | None) -> None:
        """`home` is the folder of the stat cache."""
        self._tree, self._trees = tree, {tree.top: tree}
        self._home, self.stat_cache = home, StatCache(home)
        self._sources: dict[str, Digests] = {}
        self._ignored_data: dict[str, dict[str, str]] = {}
        self._placeholders: dict[str, Cause] = {}
        """The LFS pointers and empty submodules that have been met in sources."""

    def of_file(self, path: str) -> Content | None:
        """None unless it is a regular file."""
        return self.stat_cache.get(path)

    def of_source(self, path: str) -> Digests:
        """The files that a revision of `path` covers, by name from it; a file goes by its own name."""
        if path not in self._sources:
            self._sources[path] = self._digests(path)
        return self._sources[path]

    def was_edited(self, path: str) -> bool:
        """Whether the files of a source no longer hold what `of_source` first found."""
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
            found = affecting(dict(self._placeholders), path)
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
        found, cache, prefix = Digests({}, {}), self.stat_cache, f"{folder}/"
        if len(names) >= _LARGE_FOLDER:
            cache, prefix = StatCache(self._home, folder), ""
            states, portable, names = cache.unchanged(names)
            found = Digests(states, portable)
        for name in names:
            path = f"{folder}/{name}"
            if content := cache.get(prefix + name):
                if content.is_lfs_pointer:
                    self._placeholders[path] = "lfs"
                if not content.is_our_output:
                    found.states[name], found.portable[name] = content.state, content.portable
            elif os.path.islink(path):
                target = hashlib.sha256(os.fsencode(os.readlink(path))).hexdigest()
                found.states[name] = found.portable[name] = target
            elif os.path.isdir(path):  # a submodule
                if is_empty_submodule(path, in_git=False):
                    self._placeholders[path] = "submodule"
                found.update(self.of_source(path), f"{name}/")
        if cache is not self.stat_cache:
            cache.save()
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
