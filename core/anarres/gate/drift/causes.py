"""One cause, one finding: a change that many entries share is reported once."""

from collections.abc import Hashable, Iterable, Sequence

from anarres.gate.finding import SEVERITIES, Change
from anarres_adapters.drift.values import NAMED, listed
from anarres_adapters.envelope.names import DEFAULT


def by_cause(changes: Iterable[Change]) -> list[Change]:
    """The most severe first, each message beginning with the entries that it concerns.

    One edit changes the same subject in many entries, though by different amounts.
    """
    causes: dict[Hashable, list[Change]] = {}
    for change in changes:
        causes.setdefault((change.rule, change.subject) if change.entries else change, []).append(change)
    return sorted(map(_merged, causes.values()), key=lambda change: SEVERITIES.index(change.severity))


def finished(change: Change, entries: Sequence[str]) -> Change:
    """A change that `entries` share, as a sentence that names them."""
    return change._replace(message=f"{_prefixed(entries, change.message)}.", entries=tuple(entries))


def _prefixed(entries: Sequence[str], message: str) -> str:
    return message if list(entries) in ([], [DEFAULT]) else f"{listed(entries)}: {message}"


def _merged(changes: list[Change]) -> Change:
    clauses: dict[str, list[str]] = {}
    for change in changes:
        clauses.setdefault(change.message, []).extend(change.entries)
    entries = tuple(dict.fromkeys(name for names in clauses.values() for name in names))
    shown = list(clauses.items())[:NAMED]
    parts = [_prefixed(names, message) for message, names in shown]
    others = len(entries) - len({name for _, names in shown for name in names})
    if len(clauses) > NAMED:
        parts.append(f"likewise {others:,} more" if others else "and more of the kind")
    return changes[0]._replace(message="; ".join(parts), entries=entries)
