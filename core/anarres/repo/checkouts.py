"""Noticing code that was imported from another clone or worktree of the same repository.

An editable install goes on pointing at the checkout where it was made.
"""

import functools
import os
from collections.abc import Iterable

from anarres.errors import AnarresError
from anarres.repo import git


def refuse_other_checkout(top: str, paths: Iterable[str], python: str) -> None:
    """`paths` are the modules that `python` imported from outside the checkout at `top`."""
    for path in map(os.path.realpath, sorted(paths)):
        other = git.top_of(path)
        if other and other != top and (name := os.path.relpath(path, other)) in _copied(top, other):
            raise AnarresError(
                f"{path} was imported in place of this checkout's {name}. Install this checkout in "
                f"{python}, or give it a .venv of its own."
            )


@functools.cache
def _copied(top: str, other: str) -> frozenset[str]:
    """What git tracks in `other`, if the two share a history; unrelated projects share names by chance."""
    # Both ways round, since a shallow clone starts at a commit that is not the other's first.
    if git.top_of(top) == top and (_has_start_of(top, other) or _has_start_of(other, top)):
        return frozenset(git.names(other, "ls-files", "-z"))
    return frozenset()


def _has_start_of(top: str, other: str) -> bool:
    try:
        starts = git.git(other, "rev-list", "--max-parents=0", "HEAD").decode().split()
    except git.GitError:  # it has no commit yet, or is another user's
        return False
    return any(git.commit_of(top, start) for start in starts)
