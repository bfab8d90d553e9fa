"""Files that git tracks and a checkout lacks: LFS pointers, empty submodules, sparse checkouts."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

from anarres.common.files import shown
from anarres.repo import git

Cause = Literal["lfs", "submodule", "sparse"]
Missing = Mapping[str, Cause]
"""Causes by absolute path."""

_NAMED = 3
_EXPLANATIONS: dict[Cause, str] = {
    "lfs": "a Git LFS pointer stands in for {}. Run `git lfs install` and `git lfs pull`; in CI, check out "
    "with `lfs: true`.",
    "submodule": "a submodule is not checked out: {}. Run `git submodule update --init --recursive`; in CI, "
    "check out with `submodules: recursive`.",
    "sparse": "the sparse checkout leaves out {}. Widen it with `git sparse-checkout add`; in CI, with the "
    "`sparse-checkout` input.",
}


def explain(missing: Missing) -> str:
    """What is missing and how to get it, as sentences. The first starts in lower case."""
    sentences: list[str] = []
    for cause, text in _EXPLANATIONS.items():
        if paths := sorted(path for path in missing if missing[path] == cause):
            more = f" and {len(paths) - _NAMED:,} more" if len(paths) > _NAMED else ""
            names = ", ".join(map(shown, paths[:_NAMED])) + more
            sentences.append((text[0].upper() + text[1:] if sentences else text).format(names))
    return " ".join(sentences)


def affecting(missing: Missing, path: str) -> dict[str, Cause]:
    """Those that are `path`, lie within it or hold it."""
    inside = f"{path}/"
    return {
        name: cause
        for name, cause in missing.items()
        if name.startswith(inside) or inside.startswith(f"{name}/")
    }


def is_empty_submodule(folder: str, in_git: bool) -> bool:
    """An archive has a submodule as an empty folder, or with files and no `.git`."""
    if in_git:
        return not os.path.exists(f"{folder}/.git")
    return os.path.isdir(folder) and not os.listdir(folder)


def declared_submodules(top: str) -> Iterator[str]:
    """Read without git, which a tarball's job lacks and a warm check has no time to start."""
    path = Path(top, ".gitmodules")
    text = os.fsdecode(path.read_bytes()) if path.is_file() else ""
    return (match[1] for match in re.finditer(r'(?m)^\s*path\s*=\s*"?(.+?)/?"?\s*$', text))


def left_out_by_sparse_checkout(top: str) -> list[str]:
    """Names from `top`."""
    folder = Path(top, ".git")
    if folder.is_file():  # in a worktree or a submodule
        folder = Path(top, os.fsdecode(folder.read_bytes()).removeprefix("gitdir:").strip())
    if not (folder / "info/sparse-checkout").exists():
        return []
    skipped = (record[2:] for record in git.names(top, "ls-files", "-z", "-t") if record.startswith("S "))
    return [name for name in skipped if not os.path.lexists(f"{top}/{name}")]
