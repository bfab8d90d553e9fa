"""One cause, one finding: changes that many entries share are said once."""

from collections.abc import Iterable

from anarres.gate.drift.values import NAMED, listed
from anarres.gate.finding import SEVERITIES, Change
from anarres_adapters.envelope.names import DEFAULT


def by_cause(changes: Iterable[Change]) -> list[Change]:
    """The gravest first, each message beginning with the entries that it concerns."""
    causes: dict[tuple[str, ...], tuple[Change, dict[str, list[str]]]] = {}
    for change in changes:
        _, wordings = causes.setdefault(_cause(change), (change, {}))
        wordings.setdefault(change.message, []).extend(change.entries)
    merged = [_merged(first, wordings) for first, wordings in causes.values()]
    return sorted(merged, key=lambda change: SEVERITIES.index(change.severity))


def said_of(names: list[str], message: str) -> str:
    return message if names in ([], [DEFAULT]) else f"{listed(names)}: {message}"


def _cause(change: Change) -> tuple[str, ...]:
    """One edit moves the same thing in many entries, though by different amounts."""
    if not change.entries:
        return change.rule, "", change.message
    subject = "" if change.rule.startswith("trace-") else change.message.partition(": ")[0]
    return change.rule, subject


def _merged(first: Change, wordings: dict[str, list[str]]) -> Change:
    entries = tuple(dict.fromkeys(name for names in wordings.values() for name in names))
    spelled = list(wordings.items())[:NAMED]
    clauses = [said_of(names, message) for message, names in spelled]
    others = len(entries) - len({name for _, names in spelled for name in names})
    if len(wordings) > NAMED:
        clauses.append(f"likewise {others:,} more" if others else "and more of the kind")
    return first._replace(message="; ".join(clauses), entries=entries)
