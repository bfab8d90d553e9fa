"""Drift in the catalog of variants and in the axes of variation."""

from collections.abc import Iterator
from typing import Any

from anarres.gate.drift.badges import compare_badges
from anarres.gate.drift.params import by_name
from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.drift.values import (
    EXTENDED,
    details,
    differing_keys,
    is_extension,
    listed,
    missing_from,
    same,
    show,
    unknown_changes,
)

REMOVED = Rule("variant-removed", "breaking", "an id or variant is gone from the catalog")
REBOUND = Rule("variant-params", "breaking", "a variant binds other parameters")
AXIS_NARROWED = Rule("variation-removed", "breaking", "an axis of variation, or a value of one, is gone")
INSTRUCTION = Rule("variant-instruction", "behavior", "a variant's `instruction` changed")
ADDED = Rule("variant-added", "compatible", "an id or variant is new")
AXIS_WIDENED = Rule("variation-added", "compatible", "an axis of variation, or a value of one, is new")
DESCRIBED = Rule("variant-described", "compatible", "only other metadata or order changed")
RULES = (REMOVED, REBOUND, AXIS_NARROWED, INSTRUCTION, ADDED, AXIS_WIDENED, DESCRIBED)

Envelope = dict[str, Any]


def catalog_of(envelope: Envelope) -> dict[str, dict[str, Any]]:
    return {item["id"]: item for item in (envelope.get("variants") or {}).get("catalog") or ()}


def compare_variants(old: Envelope, new: Envelope) -> Iterator[Change]:
    before, after = old.get("variants") or {}, new.get("variants") or {}
    for piece, rule in (("catalog", _catalog), ("variations", _variations)):
        errors = before.get(f"{piece}_error"), after.get(f"{piece}_error")
        if errors != (None, None):
            yield compare_badges(piece, *errors)
        elif before.get(piece) != after.get(piece):
            yield from rule(old, new)
    known = ("catalog", "variations", "catalog_error", "variations_error")
    yield from unknown_changes("variants", before, after, known)


def _catalog(old: Envelope, new: Envelope) -> list[Change]:
    before, after = catalog_of(old), catalog_of(new)
    changes = REMOVED.says("removed").about(name for name in before if name not in after)
    changes += ADDED.says("added").about(name for name in after if name not in before)
    for name, item in after.items():
        if before.get(name, item) != item:
            changes += [change._replace(entries=(name,)) for change in _variant(before[name], item)]
    if not changes and list(before) != list(after):
        changes.append(DESCRIBED.change("catalog", "reordered"))
    return changes


def _variant(old: dict[str, Any], new: dict[str, Any]) -> Iterator[Change]:
    if not same(was := old.get("params") or {}, now := new.get("params") or {}):
        yield (EXTENDED if is_extension(was, now) else REBOUND).change("params", details(was, now))
    was, now = old.get("metadata") or {}, new.get("metadata") or {}
    for key in differing_keys(was, now):
        rule = INSTRUCTION if key == "instruction" else DESCRIBED
        yield rule.change(f"metadata `{key}`", details(was.get(key), now.get(key)))
    if old.get("error") != new.get("error"):
        yield compare_badges("variant", old.get("error"), new.get("error"))
    yield from unknown_changes("variant", old, new, ("id", "params", "metadata", "error"))


def _variations(old: Envelope, new: Envelope) -> Iterator[Change]:
    before, after = ((side.get("variants") or {}).get("variations") or {} for side in (old, new))
    params = [by_name(side.get("params") or {}) for side in (old, new)]
    for axis in differing_keys(before, after):
        was, now = before.get(axis), after.get(axis)
        if same([was, now], [side.get(axis, {}).get("choices") for side in params]):
            continue  # the axis is the parameter's choices, whose change is reported
        lost, gained = missing_from(was or [], now or []), missing_from(now or [], was or [])
        if now is None or lost:
            what = "removed" if now is None else f"{listed(lost, show)} removed"
            yield AXIS_NARROWED.change(f"variation `{axis}`", what)
        if was is None or gained:
            what = "added" if was is None else f"{listed(gained, show)} added"
            yield AXIS_WIDENED.change(f"variation `{axis}`", what)
        elif now is not None and not lost:
            yield DESCRIBED.change(f"variation `{axis}`", "reordered")
