"""A commit's files, laid out in `.anarres/commits/` without touching the working tree or the index."""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path

from anarres.common import files
from anarres.repo import git
from anarres_adapters.common.lfs import MAX_POINTER_SIZE, is_pointer

_LACKING = ".anarres/lacking.json"
"""In an export: the names that neither it nor the working tree had the content of."""


def exported(top: str, commit: str, generated: Path) -> str:
    folder = generated / "commits" / commit
    if folder.is_dir() and _can_be_completed(top, folder):
        discard(folder)
    if not folder.is_dir():
        files.ignored_folder(generated)
        folder.parent.mkdir(exist_ok=True)
        scratch = tempfile.mkdtemp(prefix=".", dir=folder.parent)
        try:
            _check_out(top, commit, f"{scratch}/files", f"{scratch}/index")
            if lacking := list(_placeholders(f"{scratch}/files", top)):
                Path(scratch, "files", _LACKING).parent.mkdir(exist_ok=True)
                Path(scratch, "files", _LACKING).write_text(json.dumps(lacking))
            os.rename(f"{scratch}/files", folder)
        except OSError:
            if not folder.is_dir():  # else another command got there first
                raise
        finally:
            shutil.rmtree(scratch)
    return str(folder)


def discard(export: Path) -> None:
    """Renamed first: half a commit under its own name would be taken for the whole."""
    with contextlib.suppress(FileNotFoundError):
        shutil.rmtree(export.rename(files.temporary_in(export.parent)))


def _placeholders(export: str, top: str) -> Iterator[str]:
    for folder, subfolders, names in os.walk(export):
        for path in [os.path.join(folder, name) for name in (*subfolders, *names)]:
            name = os.path.relpath(path, export)
            if _is_placeholder(path) and (
                _is_placeholder(f"{top}/{name}") or not os.path.lexists(f"{top}/{name}")
            ):
                yield name


def _is_placeholder(path: str) -> bool:
    """Whether it is an empty submodule or an LFS pointer."""
    if os.path.isdir(path):
        return not os.listdir(path)
    is_small = os.path.isfile(path) and os.path.getsize(path) <= MAX_POINTER_SIZE
    return is_small and is_pointer(Path(path).read_bytes())


def _can_be_completed(top: str, export: Path) -> bool:
    """Whether `git lfs pull` or `git submodule update` has since brought something that it lacks."""
    try:
        paths = [f"{top}/{name}" for name in json.loads((export / _LACKING).read_bytes())]
    except (OSError, ValueError):
        return False
    return any(os.path.exists(path) and not _is_placeholder(path) for path in paths)


def _check_out(top: str, commit: str, destination: str, index: str) -> None:
    # Not `git archive`, which leaves out what is marked export-ignore.
    os.makedirs(destination, exist_ok=True)
    variables = {"GIT_INDEX_FILE": index}
    git.git(top, "read-tree", "--no-sparse-checkout", commit, variables=variables)
    git.git(top, "checkout-index", "--all", "--force", f"--prefix={destination}/", variables=variables)
    for record in git.names(top, "ls-tree", "-r", "-z", commit):
        details, _, name = record.partition("\t")
        _, kind, target = details.split()
        if kind == "commit" and git.top_of(f"{top}/{name}") == f"{top}/{name}":
            _check_out(f"{top}/{name}", target, f"{destination}/{name}", index)
