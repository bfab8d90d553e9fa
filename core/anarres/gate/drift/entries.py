"""Drift in a lock file's entries, by the rules of the format that they come from."""

from collections.abc import Iterator, Set

from anarres_adapters.api.drift import Change, DriftRules
from anarres_adapters.api.lock import Entries, Entry
from anarres_adapters.drift.values import UNKNOWN, details, guarded, identical, same


def compare_entries(old: Entries, new: Entries, rules: DriftRules, reported: Set[str]) -> Iterator[Change]:
    """`reported` are the names whose addition or removal the envelope's rules have reported."""
    if identical(old, new):
        return
    yield from rules.removed.says("removed").about(sorted(old.keys() - new.keys() - reported))
    yield from rules.added.says("added").about(sorted(new.keys() - old.keys() - reported))
    for name, entry in new.items():
        if name in old and not identical(old[name], entry):
            for change in _compare_entry(old[name], entry, rules):
                yield change._replace(entries=(name,))


def _compare_entry(old: Entry, new: Entry, rules: DriftRules) -> list[Change]:
    changes = []
    for key in sorted((old.keys() | new.keys()) - {"packages"}):
        was, now = old.get(key), new.get(key)
        if identical(was, now) or same(was, now):  # the first is quick, the second forgives rounding
            continue
        if key in rules.by_key:
            found = guarded(rules.by_key[key], f"`{key}`", was, now)
        else:
            found = [UNKNOWN.change(f"`{key}`", details(was, now))]
        changes += [change._replace(key=key) for change in found]
    broken = {change.rule for change in changes}
    effects = {
        effect.name for cause in rules.effects if cause.name in broken for effect in rules.effects[cause]
    }
    return [change for change in changes if change.rule not in effects]
