"""A drift rule: one kind of difference, and how much it matters."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from anarres.finding import Change, Severity


class Rule(NamedTuple):
    name: str
    severity: Severity
    when: str
    """The difference that it reports, as the docs' table words it."""

    def change(self, message: str) -> Change:
        """`message` names no entry and has no full stop: `compare` adds the entries and the next step."""
        return Change(self.severity, self.name, message)


EntryRule = Callable[[Any, Any], Iterable[Change]]
"""Given the old and new value of one key of a lock entry, which differ; None stands for an absent key.

A format's module has `RULES: tuple[Rule, ...]` for the docs and `ENTRY_RULES: dict[str, EntryRule]` by key.
"""
