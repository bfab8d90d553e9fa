"""Sources that are named on the spot, and the manifests and pins that they need.

All are checked before anything is written, so that a slip in the last leaves nothing behind for the first.
"""

from collections import Counter
from collections.abc import Iterator, Sequence

from anarres.common.files import ignored_folder, shown
from anarres.measure.arguments import parse
from anarres.measure.policy import as_it_is
from anarres.pipeline.layout import ProbeSetup
from anarres.pipeline.sources import Named, Sources
from anarres.project.environment import Environment
from anarres.project.project import Project
from anarres.project.revision import departure
from anarres.repo.tree import MANIFEST
from anarres.store.results import key_of


def candidates(
    project: Project, words: Sequence[str], adapter: str, license: str, python: str | None
) -> list[Environment]:
    """A folder's manifest is within it. Any other lies under `.anarres/`, out of the gate's sight."""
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


def _ids(sources: Sequence[Named], taken: set[str]) -> Iterator[tuple[Named, str]]:
    """The shortest that no other has: `old/lake` and `new/lake` become `old-lake` and `new-lake`."""
    wanted = Counter([*taken, *(name for source in sources for name in source.names)])
    for source in sources:
        free = (name for name in source.names if wanted[name] == 1)
        yield source, next(free, f"{source.names[0]}-{key_of([source.uri, str(source.folder)])[:6]}")


def check(environment: Environment, setup: ProbeSetup) -> None:
    """Raise for a slip in the manifest, the policy or the probe's arguments."""
    project = environment.project
    environment.refuse(environment.issues())
    policy = setup.policy_for(environment)
    if not environment.adapter.own_policies:
        as_it_is(project, policy)
    parse(environment, "probe", (setup.args, project.root / setup.folder))


def settle(environment: Environment) -> str | None:
    """Write its manifest if that is new, or move a pin that no longer holds, and say which."""
    project, manifest = environment.project, environment.manifest
    if not manifest.path.exists():
        from anarres.project.init import write

        ignored_folder(project.generated)
        write(manifest)
        return f"wrote {shown(manifest.path)}: {environment.id} at {manifest.revision}"
    if manifest.revision.startswith("git:") or departure(environment) is None:
        return None  # a pinned commit can always be opened, so it stays
    from anarres.project.pinning import pin

    return f"pinned {shown(manifest.path)}: {environment.id} at {pin(project, manifest.path).revision}"
