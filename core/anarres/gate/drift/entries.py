"""Drift in a lock file's entries, by the rules of the format that they come from."""

import importlib
from collections.abc import Iterator, Set
from typing import Any

from anarres.gate.drift.rule import Rule, about
from anarres.gate.drift.values import UNKNOWN, details, guarded, identical, same
from anarres.gate.finding import Change

REMOVED = Rule("entry-removed", "breaking", "an entry of the lock file is gone")
ADDED = Rule("entry-added", "compatible", "an entry of the lock file is new")
RULES = (REMOVED, ADDED)

FORMATS = {
    None: "anarres.gate.drift.gymnasium",
    "gymnasium": "anarres.gate.drift.gymnasium",
    "rlmesh": "anarres.gate.drift.gymnasium",
    "harbor": "anarres.gate.drift.harbor",
    "openenv": "anarres.gate.drift.openenv",
    "robomimic": "anarres.gate.drift.robomimic",
}
"""By adapter, the module with its entry rules; `anarres.gate.drift.rule.EntryRule` says what one holds."""

Entries = dict[str, dict[str, Any]]


def compare_entries(old: Entries, new: Entries, adapter: str | None, accounted: Set[str]) -> Iterator[Change]:
    """`accounted` are the names whose coming or going the envelope's rules have dealt with."""
    if identical(old, new):
        return
    module = _format(adapter)
    gone, come = sorted(old.keys() - new.keys() - accounted), sorted(new.keys() - old.keys() - accounted)
    yield from about(getattr(module, "ENTRY_REMOVED", REMOVED).change("removed"), *gone)
    yield from about(getattr(module, "ENTRY_ADDED", ADDED).change("added"), *come)
    for name, entry in new.items():
        if name in old and not identical(old[name], entry):
            for change in _compare_entry(module, old[name], entry):
                yield change._replace(entries=(name,))


def content_only(entries: Entries, adapter: str | None) -> Entries:
    """The entries that say nothing of the interface, as a demo's: the interface gate does not gather them."""
    keys = getattr(_format(adapter), "CONTENT_ONLY", None)
    return {name: entry for name, entry in entries.items() if entry.keys() == keys}


def with_ungathered(entry: dict[str, Any], committed: dict[str, Any], adapter: str | None) -> dict[str, Any]:
    """`entry`, with the committed facts that it lacks only because behaviour was not gathered."""
    interface = entry.keys() | getattr(_format(adapter), "OPTIONAL_INTERFACE", set())
    return entry | {key: value for key, value in committed.items() if key not in interface}


def _format(adapter: str | None) -> Any:
    return importlib.import_module(FORMATS.get(adapter, "anarres.gate.drift.third_party"))


def _compare_entry(module: Any, old: dict[str, Any], new: dict[str, Any]) -> list[Change]:
    changes = []
    for key in sorted((old.keys() | new.keys()) - {"packages"}):
        was, now = old.get(key), new.get(key)
        if identical(was, now) or same(was, now):  # the first is quick, the second forgives rounding
            continue
        if key in module.ENTRY_RULES:
            changes += guarded(module.ENTRY_RULES[key], f"`{key}`", was, now)
        else:
            changes.append(UNKNOWN.change(f"`{key}`: {details(was, now)}"))
    found = {change.rule for change in changes}
    causes = getattr(module, "EFFECTS", {})
    effects = {effect.name for cause in causes if cause.name in found for effect in causes[cause]}
    return [change for change in changes if change.rule not in effects]
