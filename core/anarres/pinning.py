"""Setting a manifest's revision to what is there now."""

import os
from pathlib import Path
from typing import NamedTuple

from anarres.environment import Environment
from anarres.invalid import InvalidFile
from anarres.manifest import read_manifest, set_revision
from anarres.project import Project
from anarres.revision import current_revision, departure


class Pin(NamedTuple):
    environment_id: str
    revision: str
    has_moved: bool
    left_out: list[str]
    """Untracked files in the source, which no revision covers."""


def pin(project: Project, path: Path) -> Pin:
    try:
        environment, was_valid = project.environment(path), True
    except InvalidFile:  # raised again unless the revision was all that was wrong
        environment, was_valid = Environment(project, read_manifest(path, revision="sha256:")), False
    environment.refuse(environment.issues())
    old = environment.manifest.revision
    holds = old.startswith(("sha256:", "pypi:")) and environment.source["path"] and not departure(environment)
    revision = old if holds else current_revision(environment)
    has_moved = revision != old or not was_valid
    if has_moved:
        set_revision(environment.manifest.path, revision)
    source = environment.source["path"]
    left_out = project.contents.covered(source)[1] if source and os.path.isdir(source) else []
    return Pin(environment.id, revision, has_moved, left_out)
