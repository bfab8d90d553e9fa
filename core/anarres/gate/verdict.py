"""What stands between a committed snapshot and the code as it is now."""

import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from anarres.gate.describe import Fresh, Target
from anarres.gate.drift.causes import said_of
from anarres.gate.drift.compare import compare
from anarres.gate.drift.entries import content_only, with_ungathered
from anarres.gate.drift.traces import remarks
from anarres.gate.finding import Change
from anarres.gate.snapshot import Snapshot
from anarres.gate.splice import splice
from anarres.project.settings import table_of
from anarres_adapters.worker import failure_kind

_PLACE = re.compile(r" \(at .*?:\d+\)")


class Verdict(NamedTuple):
    changes: list[Change]
    now: Snapshot
    """The fresh snapshot, with the committed one standing in for whatever was not gathered."""


def verdict(target: Target, committed: Snapshot | None, fresh: Fresh) -> Verdict:
    failures = [*_failures(target, committed, fresh), *_badges(committed, fresh.snapshot)]
    now = fresh.snapshot
    if committed is None:
        return Verdict(failures, now)
    now = splice(now, committed, fresh.failures.keys() & committed.entries.keys())
    ungathered = committed.entries.keys() if target.settings.gate == "interface" else fresh.postponed
    entries = now.entries | {
        name: with_ungathered(now.entries[name], committed.entries[name], target.adapter)
        for name in ungathered
        if name in now.entries and name in committed.entries
    }
    if target.settings.gate == "interface":
        entries = content_only(committed.entries, target.adapter) | entries
    now = Snapshot(now.envelope, entries)
    if any(change.rule == "badge" for change in failures):  # the drift would only repeat the failure
        return Verdict(failures, now)
    changes = [*failures, *compare(committed, now, target.adapter)]
    if fresh.postponed:
        text = "the trace did not fit the time budget, and is left to CI. `anarres check` runs it now"
        changes.append(about(fresh.postponed, Change("info", "trace-postponed", text)))
    return Verdict(changes, now)


def trace_remarks(snapshot: Snapshot) -> list[Change]:
    """What the traces leave unchecked, a finding for each cause."""
    causes: dict[tuple[Any, ...], list[str]] = defaultdict(list)
    first: dict[tuple[Any, ...], Change] = {}
    for name, entry in snapshot.entries.items():
        for remark in remarks(entry["trace"]) if "trace" in entry else ():
            causes[remark[:2]].append(name)
            first.setdefault(remark[:2], remark)
    return [about(causes[cause], remark) for cause, remark in first.items()]


def is_excused(target: Target, committed: Snapshot | None, fresh: Fresh, name: str) -> bool:
    """Whether the `unchecked` setting covers this entry's failure."""
    kind = fresh.failure_kinds.get(name) or failure_kind.of_text(fresh.failures[name])
    built_before = committed is not None and name in committed.entries
    return target.excuses(name) and failure_kind.excuses(kind, built_before)


def _failures(target: Target, committed: Snapshot | None, fresh: Fresh) -> Iterator[Change]:
    causes: dict[tuple[bool, bool, str], list[str]] = defaultdict(list)
    for name, cause in fresh.failures.items():
        # A missing library is one cause, however many modules import it.
        cause = _PLACE.sub("", cause) if "lacks it" in cause else cause
        causes[is_excused(target, committed, fresh, name), target.excuses(name), cause].append(name)
    for (excused, is_listed, _), ids in causes.items():
        cause = fresh.failures[ids[0]].rstrip(".")
        if excused:
            text = f"not checked, for it cannot be built here: {cause}"
            yield about(ids, Change("info", "unchecked", text))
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
        yield about(ids, Change("error", "cannot-build", f"cannot be built: {cause}. {advice}"))


def _badges(committed: Snapshot | None, now: Snapshot) -> Iterator[Change]:
    """The pieces that failed and belong to no entry."""
    for key, cause in (now.envelope.get("variants") or {}).items():
        if key.endswith("_error"):
            yield Change(
                "error", "badge", f"its {key.removesuffix('_error')} cannot be listed: {cause}. Mend that."
            )
    before, after = (snapshot and snapshot.envelope.get("model_spec") for snapshot in (committed, now))
    if after and "error" in after and before and "error" not in before:
        yield Change(
            "error", "badge", f"its model spec can no longer be described: {after['error']}. Mend that."
        )


def about(ids: list[str], change: Change) -> Change:
    return change._replace(message=f"{said_of(ids, change.message)}.", entries=tuple(ids))
