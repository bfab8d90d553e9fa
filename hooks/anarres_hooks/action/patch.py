"""The patch that `anarres accept` would make, without touching the checkout."""

import difflib
import json
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from anarres.common.threads import in_threads
from anarres.project.discovery import discover
from anarres.project.project import Project
from anarres_hooks.accept import approval_of
from anarres_hooks.targets import orphans, read_manifests, targets


def patch(paths: Sequence[Path], python: str | None, drifted: Collection[str]) -> str:
    """`drifted` holds the ids to approve."""
    parts: list[str] = []
    for selection in discover(paths, python, cache=False):
        with selection.project as project:
            subjects = targets(selection, read_manifests(project, selection.manifests)[0])[0]
            subjects = [target for target in subjects if target.id in drifted]
            for target, approval in zip(subjects, in_threads(approval_of, subjects), strict=True):
                wanted = target.paths.changes(approval.snapshot) if approval.snapshot else {}
                parts += (line for path, text in wanted.items() for line in _diff(project, path, text))
            for files in orphans(selection).values():
                parts += (line for path in files for line in _diff(project, path, None))
    return "".join(parts)


def _diff(project: Project, path: Path, new: str | None) -> Iterator[str]:
    old = path.read_bytes().decode(errors="surrogateescape") if path.exists() else None
    # Git reads a name in C's quotes, which JSON's are for any name that a repository would hold.
    before, after = (
        "/dev/null" if text is None else json.dumps(f"{side}/{project.relative(path)}", ensure_ascii=False)
        for side, text in (("a", old), ("b", new))
    )
    for line in difflib.unified_diff(_lines(old), _lines(new), before, after):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _lines(text: str | None) -> list[str]:
    return re.findall(r"[^\n]*\n|[^\n]+", text or "")
