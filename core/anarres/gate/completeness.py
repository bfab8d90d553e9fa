"""Whether a checkout holds all that a target needs. If not, a difference is not drift."""

import os
from collections.abc import Iterator

from anarres.errors import AnarresError
from anarres.gate.describe import Target
from anarres.gate.finding import Change
from anarres.project.settings import PYPROJECT, holds_settings
from anarres.repo import git
from anarres.repo.missing import Cause, Missing, affecting, explain
from anarres.runner.checkout import Checkout
from anarres.runner.session import Session
from anarres_adapters.common.lfs import MAX_POINTER_SIZE

RULE = "incomplete-checkout"


def before_running(target: Target) -> list[Change]:
    """An error if its snapshot or settings are missing, or any file of a source that is not code."""
    project, source = target.session.project, target.session.source
    missing = _missing_settings(project, target)
    for path in filter(None, (target.envelope, target.lock)):
        missing |= project.contents.missing(str(path))
    if source["path"] and not (source["import_roots"] and os.path.isdir(source["path"])):
        missing |= project.contents.missing(source["path"])
    return _error(missing)


def after_running(target: Target, changes: list[Change]) -> list[Change]:
    """`changes`, or in their place an error if something missing may have caused them or hidden others.

    Code need not read every file of its folder, so what it never looked for is only a remark.
    """
    session = target.session
    path = session.source["path"]
    in_source = session.project.contents.missing(path) if path else {}
    needed = _pointers_read(session) | _looked_for(session, ("absent", "digests", "modes"))
    doubtful = _looked_for(session, ("folder", "list", "module"))
    if session.seen.is_incomplete or any(change.severity == "error" for change in changes):
        doubtful |= in_source
    if needed or (doubtful and any(change.severity != "info" for change in changes)):
        return _error(needed or doubtful)
    if in_source:
        return [*changes, Change("info", RULE, f"checked without part of its source: {explain(in_source)}")]
    return changes


def _error(missing: Missing) -> list[Change]:
    return [Change("error", RULE, f"not checked: {explain(missing)}")] if missing else []


def _pointers_read(session: Session) -> dict[str, Cause]:
    paths = filter(os.path.isfile, session.project_files().values())
    small = (path for path in paths if os.path.getsize(path) <= MAX_POINTER_SIZE)
    return {name: cause for path in small for name, cause in session.project.contents.missing(path).items()}


def _looked_for(session: Session, kinds: tuple[str, ...]) -> dict[str, Cause]:
    """What is missing where the inputs of these kinds lie."""
    project = session.project
    found: dict[str, Cause] = {}
    absent = project.contents.not_checked_out()
    for name in session.seen.names:
        kind, _, rest = name.partition(":")
        if kind in kinds and not rest.startswith("/"):
            path = project.cache.inputs.path(name)
            if kind in ("digests", "modes"):
                found |= project.contents.missing(path)
            elif absent:
                for place in _places(kind, path, absent):
                    found |= affecting(absent, place)
    return found


def _places(kind: str, path: str, absent: Missing) -> Iterator[str]:
    """The paths at which a full checkout could have given another answer."""
    if kind == "absent" or path in absent:
        yield path
    elif kind == "module":
        yield from (place for place in (path, f"{path}.py") if not os.path.exists(place))
        yield f"{path}/__init__.py"
    elif kind == "list":
        inside = (name[len(path) + 1 :] for name in absent if name.startswith(f"{path}/"))
        children = {f"{path}/{name.partition('/')[0]}" for name in inside}
        yield from (child for child in children if not os.path.lexists(child))


def _missing_settings(project: Checkout, target: Target) -> dict[str, Cause]:
    absent = project.contents.not_checked_out()
    for path in (folder / PYPROJECT for folder in target.declared_in.parents):
        if absent.get(str(path)) == "sparse":
            try:
                text = git.git(project.tree.top, "cat-file", "blob", f":{project.relative(path)}")
                if not holds_settings(path, text.decode("utf-8-sig", "replace")):
                    continue
            except AnarresError:  # a partial clone could not fetch it
                pass
            return {str(path): "sparse"}
        if path.parent == project.root:
            break
    return {}
