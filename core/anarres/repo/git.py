"""Running git, and queries about commits and clones."""

import functools
import os
import subprocess
from collections.abc import Iterable, Mapping

from anarres.errors import AnarresError

# Hooks export these for the repository being committed to; they would mislead git in any other.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_INDEX_FILE", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_PREFIX")


class GitError(AnarresError):
    pass


def top_of(path: str) -> str | None:
    """The top of the working tree that holds an absolute `path`."""
    while not os.path.exists(os.path.join(path, ".git")):
        if os.path.dirname(path) == path:
            return None
        path = os.path.dirname(path)
    return path


def git(top: str, *words: str, variables: Mapping[str, str] | None = None) -> bytes:
    """Git's output for a command run at the top of a working tree."""
    environment = dict(os.environ)
    if top != top_of(os.getcwd()):
        environment = {
            name: value for name, value in environment.items() if name not in _REPOSITORY_VARIABLES
        }
    environment |= {"GIT_LITERAL_PATHSPECS": "1", "GIT_OPTIONAL_LOCKS": "0", **(variables or {})}
    try:
        done = subprocess.run(
            ["git", *words], cwd=top, env=environment, stdin=subprocess.DEVNULL, capture_output=True
        )
    except FileNotFoundError as error:
        if error.filename != "git":
            raise
        raise AnarresError(f"git is needed in {top}, and is not on PATH. Install it.") from None
    if done.returncode:
        raise GitError(f"git failed in {top}: {done.stderr.decode(errors='replace').strip()}")
    return done.stdout


def names(top: str, *words: str) -> list[str]:
    """The records of a command that was given `-z`."""
    return os.fsdecode(git(top, *words)).split("\0")[:-1]


def commit_of(top: str, name: str) -> str | None:
    try:
        return git(top, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").decode().strip()
    except GitError:
        return None


def fork_point(top: str, ref: str, commit: str = "HEAD") -> str:
    """The merge base of `commit` and `ref`, so that later commits on `ref` do not count as changes."""
    base = commit_of(top, ref) if top and top_of(top) else None
    if base is None:
        raise GitError(f"git knows no commit `{ref}` here. Fetch it, or name another.")
    try:
        return git(top, "merge-base", base, commit).decode().strip()
    except GitError:
        # A commit is meant as it is. A branch may have moved on, beyond what a shallow clone can see.
        if base.startswith(ref.lower()) or base in parents(top, commit) or not is_shallow(top):
            return base
        raise GitError(
            f"this shallow clone does not show where it left `{ref}`. "
            "Run `git fetch --unshallow`, or name the commit to compare with."
        ) from None


def parents(top: str, commit: str = "HEAD") -> list[str]:
    """From the commit's own text, since a shallow clone hides them otherwise."""
    header = git(top, "cat-file", "commit", commit).partition(b"\n\n")[0]
    return [line.split()[1].decode() for line in header.split(b"\n") if line.startswith(b"parent ")]


def is_shallow(top: str) -> bool:
    return git(top, "rev-parse", "--is-shallow-repository").strip() == b"true"


def changed(top: str, base: str, commit: str | None = None, path: str = ".") -> list[str]:
    """The tracked names that differ from `base` in a commit, by default in the working tree."""
    return names(top, "diff", "--name-only", "--no-renames", "-z", base, *filter(None, [commit]), "--", path)


def refuse_other_checkout(top: str, paths: Iterable[str], python: str) -> None:
    """Raise if `python` imported any of `paths` from another clone or worktree of the repository at `top`.

    An editable install goes on pointing at the checkout where it was made.
    """
    for path in map(os.path.realpath, sorted(paths)):
        other = top_of(path)
        if other and other != top and (name := os.path.relpath(path, other)) in _copied(top, other):
            raise AnarresError(
                f"{path} was imported in place of this checkout's {name}. Install this checkout in "
                f"{python}, or give it a .venv of its own."
            )


@functools.cache
def _copied(top: str, other: str) -> frozenset[str]:
    """What git tracks in `other`, if the two share a history; unrelated projects share names by chance."""
    # Both ways round, since a shallow clone starts at a commit that is not the other's first.
    if top_of(top) == top and (_has_start_of(top, other) or _has_start_of(other, top)):
        return frozenset(names(other, "ls-files", "-z"))
    return frozenset()


def _has_start_of(top: str, other: str) -> bool:
    try:
        starts = git(other, "rev-list", "--max-parents=0", "HEAD").decode().split()
    except GitError:  # it has no commit yet, or is another user's
        return False
    return any(commit_of(top, start) for start in starts)
