"""A drift rule: one kind of difference, and how much it matters."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from anarres.gate.finding import Change, Severity


class Rule(NamedTuple):
    name: str
    severity: Severity
    when: str
    """The difference that it reports, as the docs' table words it."""

    def change(self, message: str) -> Change:
        """`message` names no entry and has no full stop: `compare` adds the entries and the next step."""
        return Change(self.severity, self.name, message)


def about(change: Change, *entries: str) -> list[Change]:
    """The change, said of `entries`; nothing if there are none."""
    return [change._replace(entries=entries)] if entries else []


EntryRule = Callable[[Any, Any], Iterable[Change]]
"""Given the old and new value of one key of a lock entry, which differ; None stands for an absent key.

Word a message as `subject: what changed`: changes with one rule and subject become one finding.

A format's module has `RULES: tuple[Rule, ...]` for the docs and `ENTRY_RULES: dict[str, EntryRule]` by key.
It may also have:

| name | is |
| --- | --- |
| `ENTRY_ADDED`, `ENTRY_REMOVED` | the rules for an entry that comes or goes |
| `EFFECTS` | by rule, the rules that go unsaid in an entry where that cause is found |
| `CONTENT_ONLY` | the keys of an entry that the interface gate does not gather at all |
| `OPTIONAL_INTERFACE` | the keys that the interface gate gathers and an entry may lack |
"""
