"""What the snapshots have approved since another commit, so that a reviewer sees each change."""

import posixpath
from collections.abc import Iterator
from pathlib import Path

from anarres.gate.describe import Target
from anarres.gate.finding import Change, Finding
from anarres.gate.snapshot import Texts
from anarres.gate.verdict import approved_between
from anarres.project.discovery import Selection
from anarres.project.manifest import environment_id_in
from anarres.repo import git
from anarres.repo.tree import ENVELOPE, LOCK, MANIFEST
from anarres_hooks.targets import finding


def accepted_since(base: str, selection: Selection, subjects: list[Target]) -> list[Finding]:
    """Environments are paired by id, so moving a folder is no change."""
    project = selection.project
    commit = _Commit(project.tree.top, base)
    changed = set(git.changed(commit.top, commit.id))
    former = {
        environment_id_in(commit.text(name)) or name: posixpath.dirname(name)
        for name in sorted(changed & commit.names)
        if posixpath.basename(name) == MANIFEST
        and selection.covers(Path(commit.top, name))
        and f"{commit.top}/{name}" not in project.tree.not_checked_out
    }
    found: list[Finding] = []
    for target in subjects:
        names = [project.relative(path) for path in (target.envelope, target.lock) if path]
        if target.lock and target.id in former:
            names = [posixpath.join(former[target.id], name) for name in (ENVELOPE, LOCK)]
        elif target.lock and project.relative(target.declared_in) in changed:
            names = []  # whatever this folder held had another id
        found += (finding(target, change) for change in _changes(target, commit, names, changed))
    present = {environment_id_in(path.read_text("utf-8-sig", "replace")) for path in selection.manifests}
    return found + [
        Finding(name, "breaking", "environment-removed", posixpath.join(folder, MANIFEST), "it was removed.")
        for name, folder in former.items()
        if name not in present
    ]


def _changes(target: Target, commit: "_Commit", names: list[str], changed: set[str]) -> Iterator[Change]:
    if target.paths.missing():
        return
    if not names or not commit.names.issuperset(names):
        yield Change("compatible", "environment-added", "it is new, or newly has a snapshot.")
    elif changed.intersection(names):
        texts = Texts(commit.text(names[0]), commit.text(names[1]) if target.lock else None)
        yield from approved_between(target, texts)


class _Commit:
    def __init__(self, top: str, name: str) -> None:
        self.top = top
        self.id = git.fork_point(top, name)
        self.names = set(git.names(top, "ls-tree", "-r", "--name-only", "-z", self.id))

    def text(self, name: str) -> str:
        return git.git(self.top, "cat-file", "blob", f"{self.id}:{name}").decode("utf-8-sig", "replace")
