"""The sources that `anarres compare` is given (paths, ids or URIs), with their manifests and pins.

All are validated before anything is written, so that a mistake in one leaves no files for the others.
"""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from anarres.common.files import ignored_folder, shown
from anarres.errors import AnarresError, suggestion
from anarres.gate.describe import environment_target
from anarres.measure.arguments import parse
from anarres.measure.policy import current_policy_for
from anarres.pipeline.layout import Layout, Member, ProbeSetup
from anarres.project.project import Environment, Project
from anarres.project.revision import pin_mismatch
from anarres.repo.tree import MANIFEST
from anarres.runner.registry import find_adapter
from anarres.store.results import key_of


class NamedSource(NamedTuple):
    uri: str
    folder: Path | None
    """Where its manifest is or belongs; None if it has no folder of its own."""
    names: tuple[str, ...]
    """The ids that would suit it, the shortest first."""


class Sources:
    def __init__(self, project: Project, adapter: str) -> None:
        self._project, self._adapter = project, adapter

    @cached_property
    def members(self) -> list[Member]:
        return list(Layout(self._project, {}).members.values())

    def named(self, word: str) -> NamedSource:
        path = Path(word)
        if path.is_dir() or (path.name == MANIFEST and path.is_file()):
            return _folder(path if path.is_dir() else path.parent)
        if word in self._folders:
            return _folder(self._folders[word])
        if path.is_file():
            file = Path(os.path.abspath(path))
            return NamedSource(str(file), None, _names(file.with_suffix("")))
        return _uri(word) if "://" in word else self._registered_id(word)

    def _registered_id(self, word: str) -> NamedSource:
        scheme = find_adapter(self._adapter).id_scheme
        if scheme is None or not re.fullmatch(r"([\w.]+:)?([\w-]+/)?\w[\w.*-]*", word):
            raise AnarresError(
                f"{word}: no such file or folder. Name a source by its path or its registered id."
            )
        if "/" in word and os.path.isdir(word.partition("/")[0]):  # not a namespace, then
            raise AnarresError(f"{word}: no such file or folder. For an id, write {scheme}{word}.")
        if word in self._registered:
            return self._own_id(word, self._registered[word])
        if not re.search(r":|\*|-v\d+$", word) and (close := suggestion(word, self._folders)):
            raise AnarresError(f"{word}: no such file, folder or environment.{close}")
        return _uri(scheme + word)

    def _own_id(self, id: str, owners: list[Environment]) -> NamedSource:
        """A manifest under `.anarres/` finds only the modules of the project's root and its `src/`."""
        if len({owner.source["path"] for owner in owners}) > 1:
            ids = " and ".join(owner.id for owner in owners[:2])
            raise AnarresError(f"{id}: both {ids} register it. Name the one that you mean.")
        owner = owners[0]
        uri = f"{owner.adapter.id_scheme}{owner.source['module']}:{id}"
        found, own = owner.adapter.locate(uri, str(self._project.generated))["path"], owner.source["path"]
        if found == own or (found and own and os.path.commonpath([found, own]) in (found, own)):
            return _uri(uri)
        if sum(owner in others for others in self._registered.values()) == 1:
            return _folder(owner.folder)
        raise AnarresError(
            f"{id} is one of several ids of `{owner.id}`, whose module cannot be imported from the project's "
            f"root. Name `{owner.id}` for them all, or move that module to the root."
        )

    @cached_property
    def _folders(self) -> dict[str, Path]:
        return {member.id: member.path.parent for member in self.members}

    @cached_property
    def _registered(self) -> dict[str, list[Environment]]:
        """The project's sources of this format that have a module, by the ids in their snapshots."""
        found: dict[str, list[Environment]] = {}
        for environment in filter(None, (member.environment for member in self.members)):
            with suppress(AnarresError):  # `check` reports a source or a snapshot that cannot be read
                if environment.manifest.adapter == self._adapter and environment.source["module"]:
                    for id in environment_target(environment).paths.read().entries:
                        found.setdefault(id, []).append(environment)
        return found


def _folder(folder: Path) -> NamedSource:
    return NamedSource(".", folder.resolve(), _names(folder.resolve()))


def _uri(uri: str) -> NamedSource:
    return NamedSource(
        uri, None, tuple(dict.fromkeys([uri.rpartition(":")[2].lstrip("/"), uri.partition("://")[2]]))
    )


def _names(path: Path) -> tuple[str, ...]:
    return (path.name, f"{path.parent.name}-{path.name}")


def candidates(
    project: Project, words: Sequence[str], adapter: str, license: str, python: str | None
) -> list[Environment]:
    """A folder's manifest is within it. Any other lies under `.anarres/`, where `check` does not look."""
    sources = Sources(project, adapter)
    named = list(dict.fromkeys(map(sources.named, words)))
    found = {
        source: project.environment(source.folder)
        for source in named
        if source.folder and (source.folder / MANIFEST).exists()
    }
    if new := [source for source in named if source not in found]:
        taken = {member.id for member in sources.members} | {each.id for each in found.values()}
        for source, id in _ids(new, taken):
            hidden = project.generated / "sources" / key_of([adapter, source.uri, id, license])[:12]
            folder = source.folder or hidden
            if (folder / MANIFEST).exists():
                found[source] = project.environment(folder)
                continue
            from anarres.project.init import drafted

            manifest = drafted(
                folder,
                adapter,
                license,
                uri=source.uri,
                environment_id=id,
                python=python,
                cache=project.uses_cache,
            )
            found[source] = Environment(project, manifest)
    return [found[source] for source in named]


def _ids(sources: Sequence[NamedSource], taken: set[str]) -> Iterator[tuple[NamedSource, str]]:
    """The shortest that no other has: `old/lake` and `new/lake` become `old-lake` and `new-lake`."""
    wanted = Counter([*taken, *(name for source in sources for name in source.names)])
    for source in sources:
        free = (name for name in source.names if wanted[name] == 1)
        yield source, next(free, f"{source.names[0]}-{key_of([source.uri, str(source.folder)])[:6]}")


def refuse_mistakes(environment: Environment, setup: ProbeSetup) -> None:
    """Raise for a mistake in the manifest, the policy or the probe's arguments."""
    environment.refuse(environment.issues())
    current_policy_for(environment, setup.policy_for(environment))
    parse(environment, "probe", (setup.args, environment.project.root / setup.folder))


def write_or_repin(environment: Environment) -> str | None:
    """Write its manifest if that is new, or move a pin that no longer holds, and say which."""
    project, manifest = environment.project, environment.manifest
    if not manifest.path.exists():
        from anarres.project.init import write

        ignored_folder(project.generated)
        write(manifest)
        return f"wrote {shown(manifest.path)}: {environment.id} at {manifest.revision}"
    if manifest.revision.startswith("git:") or pin_mismatch(environment) is None:
        return None  # a pinned commit can always be opened, so it stays
    from anarres.project.pinning import pin

    return f"pinned {shown(manifest.path)}: {environment.id} at {pin(project, manifest.path).revision}"
