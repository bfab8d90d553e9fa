"""Fetching from `origin` the history that a shallow or partial clone lacks."""

import contextlib

from anarres.errors import AnarresError
from anarres.project.settings import PYPROJECT
from anarres.repo import git
from anarres.repo.tree import has_our_name

_DEEPENINGS = ("--deepen=32", "--deepen=1024", "--unshallow")


def fetched(top: str, name: str) -> str:
    """The commit that `name` stands for, brought from `origin` if this clone lacks it."""
    _require_git(top)
    commit = git.commit_of(top, name) or git.commit_of(top, f"origin/{name}")
    if commit is None:
        _fetch(top, ["--depth=1"] if git.is_shallow(top) else [], name.removeprefix("origin/"))
        commit = git.commit_of(top, "FETCH_HEAD")
    if commit is None:
        raise AnarresError(f"`{name}` is not a commit")
    return commit


def branch_tip(top: str, branch: str) -> str | None:
    """None if `origin` has no such branch. A shallow checkout does not update the refs of other branches."""
    _require_git(top)
    if not git.is_shallow(top) and (commit := git.commit_of(top, f"refs/remotes/origin/{branch}")):
        return commit
    listed = _ask_origin(top, "ls-remote", "origin", f"refs/heads/{branch}").split()
    return fetched(top, listed[0]) if listed else None


def parents_of_head(top: str) -> list[str]:
    _require_git(top)
    return git.parents(top)


def merge_base(top: str, commit: str) -> str | None:
    """Of `commit` and HEAD, deepening a shallow clone until it shows; None if they share no history."""
    head = git.commit_of(top, "HEAD") or "HEAD"
    if commit == head or commit in parents_of_head(top):
        return commit
    for deepening in _DEEPENINGS:
        found = _known_merge_base(top, commit)
        # Where either side is cut off above it, a later common commit may lie beyond the cut.
        if not git.is_shallow(top) or (
            found and not git.git(top, "rev-list", "--max-parents=0", head, commit, f"^{found}")
        ):
            return found
        _fetch(top, [deepening], head, commit)
    return _known_merge_base(top, commit)


def fetch_snapshots(top: str, commit: str) -> None:
    """A partial clone fetches files when they are first read, which takes the credentials."""
    if git.git(top, "config", "--type=bool", "--default=false", "remote.origin.promisor").strip() != b"true":
        return
    changed = set(git.changed(top, commit))
    for name in git.names(top, "ls-tree", "-r", "--name-only", "-z", commit):
        if (name in changed and has_our_name(name)) or name.endswith(PYPROJECT):
            _ask_origin(top, "cat-file", "-s", f"{commit}:{name}")


def _known_merge_base(top: str, commit: str) -> str | None:
    with contextlib.suppress(git.GitError):
        return git.git(top, "merge-base", commit, "HEAD").decode().strip()
    return None


def _require_git(top: str) -> None:
    if git.top_of(top) is None:
        raise AnarresError("the files were checked out without git, and so without history")


def _fetch(top: str, options: list[str], *names: str) -> None:
    _ask_origin(top, "fetch", "--no-tags", "--no-recurse-submodules", *options, "--", "origin", *names)


def _ask_origin(top: str, *words: str) -> str:
    return git.git(top, *words, variables={"GIT_TERMINAL_PROMPT": "0"}).decode(errors="replace")
