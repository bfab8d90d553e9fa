"""Compare a committed snapshot with a fresh one."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from anarres.gate.describe import Fresh, Target
from anarres.gate.drift.causes import finished
from anarres.gate.drift.compare import compare
from anarres.gate.finding import Change
from anarres.gate.snapshot import Snapshot
from anarres.gate.splice import splice
from anarres.project.settings import table_of
from anarres_adapters.api.lock import Entries, FailedEntry
from anarres_adapters.drift.traces import remarks
from anarres_adapters.worker import failure_kind


class Drift(NamedTuple):
    changes: list[Change]
    now: Snapshot
    """The fresh snapshot, with the committed one filling in whatever was not gathered."""


def verdict(target: Target, committed: Snapshot | None, fresh: Fresh) -> Drift:
    failures = [*_failures(target, committed, fresh), *_badges(committed, fresh.snapshot)]
    now = fresh.snapshot
    if committed is None:
        return Drift(failures, now)
    now = splice(now, committed, fresh.failures.keys() & committed.entries.keys())
    now = Snapshot(now.envelope, _with_ungathered(target, committed.entries, now.entries, fresh.postponed))
    if any(change.rule == "badge" for change in failures):  # the drift would only repeat the failure
        return Drift(failures, now)
    changes = [*failures, *compare(committed, now, target.drift_rules)]
    if fresh.postponed:
        text = "the trace did not fit the time budget, and is left to CI. `anarres check` runs it now"
        changes.append(finished(Change("info", "trace-postponed", text), fresh.postponed))
    return Drift(changes, now)


def _with_ungathered(target: Target, committed: Entries, now: Entries, postponed: list[str]) -> Entries:
    """`now`, with the committed facts that it lacks only because behaviour was not gathered."""
    rules, is_interface = target.drift_rules, target.settings.gate == "interface"
    entries = dict(now)
    for name in committed.keys() & now.keys() & set(committed if is_interface else postponed):
        gathered = now[name].keys() | rules.optional_interface
        entries[name] = now[name] | {key: it for key, it in committed[name].items() if key not in gathered}
    skipped = {name: it for name, it in committed.items() if is_interface and it.keys() == rules.content_only}
    return skipped | entries


def trace_remarks(snapshot: Snapshot) -> list[Change]:
    """What the traces leave unchecked, a finding for each rule."""
    by_rule: dict[str, tuple[Change, list[str]]] = {}
    for name, entry in snapshot.entries.items():
        for remark in remarks(entry["trace"]) if "trace" in entry else ():
            by_rule.setdefault(remark.rule, (remark, []))[1].append(name)
    return [finished(remark, names) for remark, names in by_rule.values()]


def is_excused(target: Target, committed: Snapshot | None, name: str, failure: FailedEntry) -> bool:
    """Whether the `unchecked` setting covers this entry's failure."""
    kind = failure.get("error_kind") or failure_kind.of_text(failure["error"])
    built_before = committed is not None and name in committed.entries
    return target.excuses(name) and failure_kind.excuses(kind, built_before)


def _failures(target: Target, committed: Snapshot | None, fresh: Fresh) -> Iterator[Change]:
    causes: dict[tuple[bool, bool, str], list[str]] = defaultdict(list)
    for name, failure in fresh.failures.items():
        subject = failure.get("error_subject", failure["error"])
        causes[is_excused(target, committed, name, failure), target.excuses(name), subject].append(name)
    for (excused, is_listed, _), ids in causes.items():
        cause = fresh.failures[ids[0]]["error"].rstrip(".")
        if excused:
            text = f"not checked, for it cannot be built here: {cause}"
            yield finished(Change("info", "unchecked", text), ids)
            continue
        if is_listed:
            advice = (
                "Fix it: `unchecked` excuses only what this machine lacks. If that is the cause, raise an "
                "ImportError that names it"
            )
        else:
            advice = (
                "Fix it or, if it needs a package or device that not every machine has, list it as "
                f"`unchecked` in {table_of(target.id)}"
            )
        yield finished(Change("error", "cannot-build", f"cannot be built: {cause}. {advice}"), ids)


def _badges(committed: Snapshot | None, now: Snapshot) -> Iterator[Change]:
    """The pieces that failed and belong to no entry."""
    for key, cause in (now.envelope.get("variants") or {}).items():
        if key.endswith("_error"):
            yield Change(
                "error", "badge", f"its {key.removesuffix('_error')} cannot be listed: {cause}. Fix it."
            )
    before, after = (snapshot and snapshot.envelope.get("model_spec") for snapshot in (committed, now))
    if after and "error" in after and before and "error" not in before:
        yield Change(
            "error", "badge", f"its model spec can no longer be described: {after['error']}. Fix it."
        )
