"""A commit's files, laid out in `.anarres/commits/` without touching the working tree or the index."""

import contextlib
import os
import shutil
import tempfile
from pathlib import Path

from anarres import files, git


def exported(top: str, commit: str, generated: Path) -> str:
    folder = generated / "commits" / commit
    if not folder.is_dir():
        files.ignored_folder(generated)
        folder.parent.mkdir(exist_ok=True)
        scratch = tempfile.mkdtemp(prefix=".", dir=folder.parent)
        try:
            _check_out(top, commit, f"{scratch}/files", f"{scratch}/index")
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
