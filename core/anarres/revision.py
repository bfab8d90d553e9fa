"""Revisions: what a source is now, whether it is what its manifest pins, and opening the pin."""

import os
from pathlib import Path
from typing import NamedTuple

from anarres import git
from anarres.environment import Environment
from anarres.errors import AnarresError
from anarres.files import shown
from anarres.project import Project
from anarres.session import Session
from anarres.tree import has_our_name
from anarres_adapters import installed
from anarres_adapters.lfs import refuse_pointer


class Opened(NamedTuple):
    session: Session
    remark: str | None
    """What the user should know: that the pin is unverified, or that the working tree has left it."""


def content_revision(project: Project, path: str | os.PathLike[str]) -> str:
    """`sha256:HEX` for a file or folder as it is now."""
    return project.contents.revision(os.fspath(path))


def content_matches(project: Project, path: str, revision: str) -> bool:
    """A file with CRLF line ends answers to its `sha256sum` too."""
    revision = revision.lower()
    content = project.contents.of_file(path)
    return revision == content_revision(project, path) or (
        content is not None and revision[7:] == content.exact
    )


def current_revision(environment: Environment) -> str:
    """The revision of what is there now, of the kind that the manifest has where that can name it."""
    path = environment.source["path"]
    kind, _, pinned = environment.manifest.revision.partition(":")
    if path is None:
        if not environment.adapter.built_in:
            raise AnarresError(
                f"{shown(environment.manifest.path)}: only the {environment.manifest.adapter} adapter can "
                f"open `{environment.manifest.uri}`, so its revision cannot be computed. Write it there."
            )
        session = environment.session()
        module = environment.source["module"] or environment.adapter.descriptor.preload[0]
        return session.remember(["distribution"], lambda: session.call(installed.revision_of, module))
    refuse_pointer(path)
    top = git.top_of(path)
    if kind == "git" and top is not None:
        for commit in (git.commit_of(top, pinned), git.commit_of(top, "HEAD")):
            if commit and not _differs_from(environment.project, path, top, commit):
                return f"git:{commit}"
    return content_revision(environment.project, path)


def departure(environment: Environment) -> str | None:
    """How what is there now differs from the pin; None if it does not, or if that cannot be told."""
    revision, path = environment.manifest.revision, environment.source["path"]
    kind, _, pinned = revision.partition(":")
    if kind not in ("sha256", "git", "pypi") or (path is None and not environment.adapter.built_in):
        return None
    if kind == "pypi":
        return _package_departure(environment, *pinned.split("=="))
    if path is None:
        return (
            f"the revision `{_short(revision)}` names local content, and the source is an installed package"
        )
    if kind == "sha256":
        matches = content_matches(environment.project, path, revision)
        return None if matches else f"the source no longer matches its revision `{_short(revision)}`"
    top = git.top_of(path)
    if top is None or git.commit_of(top, pinned) is None:
        return f"the pinned commit {pinned[:12]} is not in this clone"
    differs = _differs_from(environment.project, path, top, pinned)
    return f"the working tree differs from the pinned commit {pinned[:12]}" if differs else None


def opened(environment: Environment) -> Opened:
    """A session on the source that the manifest pins, or a refusal that names `anarres pin`."""
    manifest = environment.manifest
    kind, _, pinned = manifest.revision.partition(":")
    environment.refuse(environment.adapter_issues())
    is_remote = "://" in manifest.uri and not environment.adapter.built_in
    if kind == "git" and not is_remote:
        return _opened_commit(environment, pinned)
    environment.refuse(environment.source_issues())
    if kind not in ("sha256", "pypi") or is_remote:
        return Opened(environment.session(), f"The revision `{manifest.revision}` is unverified.")
    if cause := departure(environment):
        refuse_pointer(environment.source["path"] or "")
        raise _refusal(environment, f"{cause}. Restore the source, or")
    return Opened(environment.session(), None)


def require_unedited(project: Project, path: str | None, revision: str) -> None:
    """A result must not name a revision that only part of it came from."""
    if path and revision.startswith("sha256:") and project.contents.was_edited(path):
        raise AnarresError(
            f"{shown(path)} was edited while it was measured, so the result belongs to no revision. "
            "Run the command again."
        )


def pin_command(environment: Environment) -> str:
    import shlex

    return f"anarres pin {shlex.quote(os.path.relpath(environment.folder))}"


def _refusal(environment: Environment, cause: str) -> AnarresError:
    manifest = environment.manifest
    place = f"{shown(manifest.path)}:{manifest.line_of('source', 'revision')}"
    return AnarresError(f"{place}: {cause} run `{pin_command(environment)}` to pin what is there now.")


def _opened_commit(environment: Environment, pinned: str) -> Opened:
    from anarres.export import discard, exported

    uri, folder = environment.manifest.uri, str(environment.folder)
    local = None if "://" in uri else os.path.normpath(os.path.join(folder, uri))
    top = git.top_of(local or folder)
    commit = top and git.commit_of(top, pinned)
    if not top or not commit:
        raise _refusal(environment, f"the commit {pinned[:12]} is not in this clone. Fetch it with git, or")
    export = exported(top, commit, environment.project.generated)
    if git.top_of(folder) == top:
        source = environment.adapter.locate(uri, export + folder[len(top) :])
    else:  # the source is a repository of its own
        source = environment.adapter.locate(export + (local or top)[len(top) :], export)
    if source["path"] is None or not os.path.exists(source["path"]):
        raise _refusal(environment, f"the commit {commit[:12]} does not hold `{uri}`. Name one that does, or")
    try:
        refuse_pointer(source["path"])
    except AnarresError:
        discard(Path(export))  # or the pointer would outlast `git lfs pull`
        raise
    remark = None
    if _differs_from(environment.project, top + source["path"][len(export) :], top, commit):
        remark = (
            f"Using the pinned commit {commit[:12]}; the working tree differs from it. "
            f"To use your changes, run `{pin_command(environment)}`."
        )
    return Opened(environment.session(source, (top, export)), remark)


def _differs_from(project: Project, path: str, top: str, commit: str) -> bool:
    changed = git.changed(top, commit, path=path)
    held = git.names(top, "ls-tree", "-r", "--name-only", "-z", commit, "--", path)
    contents = (
        (name, project.contents.of_file(f"{top}/{name}")) for name in changed if not has_our_name(name)
    )
    return all(map(has_our_name, held)) or any(
        not (content and content.is_our_output) for _, content in contents
    )


def _package_departure(environment: Environment, name: str, version: str) -> str | None:
    if environment.source["path"] is not None:
        return f"the revision names the package {name}, and the source is in this repository"
    session = environment.session()
    found = session.remember(["version", name], lambda: session.call(installed.version_of, name))
    if found is None:
        return f"the revision names {name} {version}, which {environment.python} lacks"
    if found != version:
        from packaging.specifiers import InvalidSpecifier, Specifier

        try:
            if Specifier(f"=={version}").contains(found, prereleases=True):
                return None
        except InvalidSpecifier:
            pass
        return f"the revision names {name} {version}, and {environment.python} has {found}"
    return None


def _short(revision: str) -> str:
    return f"{revision[:19]}…" if len(revision) > 20 else revision
