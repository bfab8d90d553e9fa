"""Sources that are named on the spot, and the manifests and pins that they need."""

import json
import os
import re
from pathlib import Path
from typing import NamedTuple

from anarres.errors import AnarresError, suggestion
from anarres.files import MAX_SNAPSHOT, ignored_folder, read_text, shown
from anarres.panels.layout import Layout
from anarres.project import Project
from anarres.revision import departure
from anarres.store.results import key_of
from anarres.tree import LOCK, MANIFEST


class Prepared(NamedTuple):
    manifest: Path
    remark: str | None = None
    """What was written for it."""


def prepare(project: Project, source: str, adapter: str, license: str, python: str | None) -> Prepared:
    """For a folder, a file, a manifest, the id of one of the project's environments, a URI or a Gymnasium id.

    A folder gets its manifest within. Anything else gets one under `.anarres/`, out of the gate's sight.
    """
    path = Path(source)
    if path.is_dir() or (path.name == MANIFEST and path.is_file()):
        folder = path.resolve() if path.is_dir() else path.parent.resolve()
        uri, name = ".", folder.name
    elif known := next((m.path for m in Layout(project).members.values() if m.id == source), None):
        folder, uri, name = known.parent, ".", source
    else:
        uri, name = _uri_and_name(project, source, adapter)
        folder = project.generated / "sources" / key_of([adapter, uri])[:12]
        ignored_folder(project.generated)
        folder.mkdir(parents=True, exist_ok=True)
    manifest = folder / MANIFEST
    if manifest.exists():
        return Prepared(manifest, _repin(project, manifest))
    from anarres.adoption import adopt

    made = adopt(folder, adapter, license, uri=uri, environment_id=name, python=python)
    return Prepared(manifest, f"wrote {shown(manifest)}: {name} at {made.revision}")


def _uri_and_name(project: Project, source: str, adapter: str) -> tuple[str, str]:
    if os.path.isfile(source):
        return os.path.abspath(source), Path(source).stem
    if "://" in source:
        return source, source.rpartition(":")[2].lstrip("/")
    if adapter != "gymnasium" or not re.fullmatch(r"([\w.]+:)?([\w-]+/)?\w[\w.*-]*", source):
        raise AnarresError(
            f"{source}: no such file or folder. Name a source by its path or its Gymnasium id."
        )
    if "/" in source and os.path.isdir(source.partition("/")[0]):  # not a namespace, then
        raise AnarresError(f"{source}: no such file or folder. For an id, write gymnasium://{source}.")
    if ":" not in source and (module := _registering(project, source)):
        return f"gymnasium://{module}:{source}", source
    if not re.search(r":|\*|-v\d+$", source) and (close := suggestion(source, Layout(project).members)):
        raise AnarresError(f"{source}: no such file, folder or environment.{close}")
    return f"gymnasium://{source}", source.rpartition(":")[2]


def _registering(project: Project, name: str) -> str | None:
    """The module of the project's Gymnasium source whose snapshot has this id."""
    for member in Layout(project).members.values():
        environment, lock = member.environment, member.path.with_name(LOCK)
        is_candidate = environment and environment.manifest.adapter == "gymnasium" and lock.is_file()
        if environment and is_candidate and f"{json.dumps(name)}: {{" in read_text(lock, MAX_SNAPSHOT):
            return environment.source["module"]
    return None


def _repin(project: Project, manifest: Path) -> str | None:
    """A pinned commit can always be opened, so it stays."""
    environment = project.environment(manifest)
    environment.refuse(environment.issues())
    if environment.manifest.revision.startswith("git:") or departure(environment) is None:
        return None
    from anarres.pinning import pin

    return f"pinned {shown(manifest)}: {environment.id} at {pin(project, manifest).revision}"
