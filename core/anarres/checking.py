"""One target's drift, from the store when nothing that it depends on has changed."""

from typing import TYPE_CHECKING, Any

from anarres.describing import Target
from anarres.errors import AnarresError
from anarres.files import shown
from anarres.finding import Change

if TYPE_CHECKING:
    from anarres.snapshot import Snapshot


def stored_drift(target: Target) -> list[Change] | None:
    """None if the target would have to run."""
    hit = target.session.recall(_key(target))
    return None if hit is None else _changes(hit.value)


def drift(target: Target, deadline: float | None = None) -> list[Change]:
    """Traces that have not finished by `deadline`, a `time.time()`, are reported as postponed."""
    missing = target.paths.missing()
    if missing:
        text = f"{shown(missing[0])} does not exist. `anarres accept` writes it."
        return [Change("error", "no-snapshot", text)]
    key = _key(target)
    try:
        committed = target.paths.read()
    except AnarresError as error:
        return [Change("error", "invalid-snapshot", str(error))]
    try:
        return _changes(target.session.remember(key, lambda: _compute(target, committed, deadline)))
    except AnarresError as error:
        return [cannot_describe(error)]


def cannot_describe(error: AnarresError) -> Change:
    return Change("error", "cannot-describe", f"cannot be described: {str(error).rstrip('.')}.")


def _compute(target: Target, committed: "Snapshot", deadline: float | None) -> list[Change]:
    from anarres.verdict import trace_remarks, verdict

    for path in filter(None, (target.envelope, target.lock)):
        target.session.rely_on(f"file:{path}")  # it may be edited between the key and the reading
    fresh = target.describe(committed, deadline=deadline)
    changes, now = verdict(target, committed, fresh)
    if fresh.postponed or any(change.severity == "error" for change in changes):
        target.session.spoil()
    return changes + (trace_remarks(now) if target.settings.gate == "behavior" else [])


def _key(target: Target) -> list[Any]:
    contents = target.session.project.contents
    snapshot = [contents.of_file(str(path)) for path in (target.envelope, target.lock) if path]
    settings = [target.id, target.settings.gate, target.settings.unchecked]
    return ["drift", target.session.content(), snapshot, settings]


def _changes(rows: list[Any]) -> list[Change]:
    return [Change(severity, rule, message, tuple(entries)) for severity, rule, message, entries in rows]
