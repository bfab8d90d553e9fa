"""Which manifest a word on the command line means."""

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING

from anarres.errors import AnarresError, suggestion
from anarres.project.manifest import read_manifest
from anarres.repo.tree import MANIFEST

if TYPE_CHECKING:
    from anarres.project.project import Project

_NAMED = 8


def manifest_named(project: "Project", given: Path) -> Path:
    """For a manifest, its folder, a folder within that, or an environment's id."""
    if given.is_file() or (given / MANIFEST).exists():
        return given
    if not given.is_dir():
        known = ids(project)
        if str(given) not in known:
            advice = suggestion(str(given), known) or " Name a manifest, its folder or its id."
            raise AnarresError(f"{given}: no such file, folder or environment.{advice}")
        return known[str(given)]
    if below := list(ids(project, given.resolve())):
        named = ", ".join(below[:_NAMED]) + (", …" if len(below) > _NAMED else "")
        raise AnarresError(
            f"{given} is not one environment. Name one of {named}; `anarres run` takes them all."
        )
    return next(iter(manifests_above(project, given.resolve())), given)


def manifests_above(project: "Project", folder: Path) -> list[Path]:
    """The nearest first. One at the root is left out: it would answer for every mistyped folder."""
    inside = (parent for parent in folder.parents if project.root in parent.parents)
    return [parent / MANIFEST for parent in inside if (parent / MANIFEST).is_file()]


def ids(project: "Project", below: Path | None = None) -> dict[str, Path]:
    found = {}
    for path in project.manifests(below):
        with contextlib.suppress(AnarresError):  # `check` reports an invalid one
            found[read_manifest(path, project.parsed).environment_id] = path
    return found
