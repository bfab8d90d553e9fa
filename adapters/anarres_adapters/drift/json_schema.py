"""What differs in meaning between two JSON Schemas, whatever their spelling, order or class names."""

import math
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from anarres_adapters.drift.values import (
    ABSENT,
    arrow,
    details,
    differing_keys,
    listed,
    missing_from,
    same,
    show,
)
from anarres_adapters.spaces.json_schema import WORDING, Schema, alternatives, whole_bounds

Kind = Literal[
    "removed", "added", "added required", "narrowed", "widened", "replaced", "default", "reworded", "unknown"
]


class SchemaDifference(NamedTuple):
    kind: Kind
    """`narrowed` allows fewer values than before, `widened` more, and `replaced` others."""
    path: str
    what: str


# By the name in a message: what an absent limit amounts to.
_LOWER = {"minimum": -math.inf, "minLength": 0, "minItems": 0, "minProperties": 0}
_UPPER = dict.fromkeys(("maximum", "maxLength", "maxItems", "maxProperties"), math.inf)
_RESTRICTIONS = ("pattern", "format", "multipleOf", "uniqueItems")
_PARTS = {"items": "[]", "additionalProperties": ".*"}
_KNOWN = (
    *(*_LOWER, *_UPPER, *_RESTRICTIONS, *_PARTS, *WORDING),
    *("type", "enum", "default", "exclusiveMinimum", "exclusiveMaximum"),
    *("properties", "required", "prefixItems"),
)


def differences(old: Schema, new: Schema, path: str) -> list[SchemaDifference]:
    """A definition that several fields share is reported once, under the first."""
    return list(dict.fromkeys(_Walk(old, new).nodes(old, new, path)))


class _Walk:
    def __init__(self, old: Schema, new: Schema) -> None:
        self._roots = old, new
        self._compared: set[tuple[int, int]] = set()

    def nodes(self, old: Any, new: Any, path: str) -> Iterator[SchemaDifference]:
        if isinstance(old, dict) or isinstance(new, dict):
            if (id(old), id(new)) in self._compared:  # also where a recursive schema ends
                return
            self._compared.add((id(old), id(new)))
        elif old == new:
            return
        before, after = alternatives(old, self._roots[0]), alternatives(new, self._roots[1])
        pairs = _paired(before, after)
        lost = any(not _is_covered(kind, after) for kind in before if not any(kind is p[0] for p in pairs))
        gained = any(not _is_covered(kind, before) for kind in after if not any(kind is p[1] for p in pairs))
        if lost or gained:
            kind: Kind = "replaced" if lost and gained else "narrowed" if lost else "widened"
            yield SchemaDifference(kind, path, f"{_sketch(before)} → {_sketch(after)}")
        for was, now in pairs:
            yield from _annotations(was, now, path)
            yield from _values(was, now, path)
            yield from self._fields(was, now, path)
            yield from self._parts(was, now, path)

    def _fields(self, old: Schema, new: Schema, path: str) -> Iterator[SchemaDifference]:
        before, after = old.get("properties", {}), new.get("properties", {})
        was_required, is_required = set(old.get("required", ())), set(new.get("required", ()))
        for name in dict.fromkeys([*before, *after, *sorted(was_required | is_required)]):
            inner = f"{path}.{name}"
            if name in before and name not in after:
                yield SchemaDifference("removed", inner, "removed")
            elif name in after and name not in before and name not in was_required:
                required = name in is_required
                yield SchemaDifference(
                    "added required" if required else "added",
                    inner,
                    "added, and required" if required else "added",
                )
            else:
                found = list(self.nodes(before.get(name, True), after.get(name, True), inner))
                if (name in was_required) != (name in is_required):
                    yield _requirement(name in is_required, inner)
                    found = [each for each in found if (each.kind, each.path) != ("default", inner)]
                yield from found

    def _parts(self, old: Schema, new: Schema, path: str) -> Iterator[SchemaDifference]:
        for key, suffix in _PARTS.items():
            yield from self.nodes(old.get(key, True), new.get(key, True), path + suffix)
        before, after = old.get("prefixItems", []), new.get("prefixItems", [])
        for index in range(max(len(before), len(after))):
            was = before[index] if index < len(before) else old.get("items", True)
            now = after[index] if index < len(after) else new.get("items", True)
            yield from self.nodes(was, now, f"{path}[{index}]")


def _requirement(is_required: bool, path: str) -> SchemaDifference:
    if is_required:
        return SchemaDifference("narrowed", path, "now required")
    return SchemaDifference("widened", path, "no longer required")


def _tags(kind: Schema) -> Any:
    """The constant fields that tell the objects of a union apart."""
    fields = kind.get("properties", {})
    return {
        name: part["const"] for name, part in fields.items() if isinstance(part, dict) and "const" in part
    }


_LIKENESSES = (
    lambda kind: (kind.get("type"), _tags(kind), sorted(kind.get("properties", ())), "enum" in kind),
    lambda kind: (kind.get("type"), _tags(kind), kind.get("title")),
    lambda kind: (kind.get("type"), _tags(kind)),
    lambda kind: "number" if kind.get("type") == "integer" else kind.get("type"),
)


def _paired(before: list[Schema], after: list[Schema]) -> list[tuple[Schema, Schema]]:
    """Each old kind of value with the new one that is most like it."""
    pairs, before, after = [], list(before), list(after)
    for likeness in _LIKENESSES:
        for was in list(before):
            now = next((kind for kind in after if likeness(kind) == likeness(was)), None)
            if now is not None:
                pairs.append((was, now))
                before.remove(was)
                after.remove(now)
    return pairs


def _is_covered(kind: Schema, others: list[Schema]) -> bool:
    """Whether one of `others` plainly allows every value of `kind`."""
    wider = (None, kind.get("type"), "number" if kind.get("type") == "integer" else None)
    return any(
        other.get("type") in wider and other.keys() <= {"type", "default", *WORDING} for other in others
    )


def _sketch(kinds: list[Schema]) -> str:
    def named(kind: Schema) -> str:
        tags = _tags(kind)
        return f"object {show(tags)}" if tags else str(kind.get("type", "anything"))

    return " or ".join(map(named, kinds)) or "nothing"


def _annotations(old: Schema, new: Schema, path: str) -> Iterator[SchemaDifference]:
    if reworded := [key for key in WORDING if not same(old.get(key), new.get(key))]:
        yield SchemaDifference("reworded", path, f"another {' and '.join(reworded)}")
    was, now = old.get("default", ABSENT), new.get("default", ABSENT)
    if not same(was, now):
        yield SchemaDifference("default", path, f"default {arrow(was, now)}")
    for key in differing_keys(old, new, _KNOWN):
        yield SchemaDifference(
            "unknown", path, f"`{key}` {details(old.get(key, ABSENT), new.get(key, ABSENT))}"
        )


def _values(old: Schema, new: Schema, path: str) -> Iterator[SchemaDifference]:
    if old.get("type") != new.get("type"):
        kind: Kind = "widened" if new["type"] == "number" else "narrowed"
        yield SchemaDifference(kind, path, f"{old['type']} → {new['type']}")
    yield from _choices(old.get("enum"), new.get("enum"), path)
    for key in (*_LOWER, *_UPPER):
        was, now = _limit(old, key), _limit(new, key)
        if not same(list(was), list(now)):
            is_tighter = now > was if key in _LOWER else now < was
            change = f"{key} {_limit_text(was, key)} → {_limit_text(now, key)}"
            yield SchemaDifference("narrowed" if is_tighter else "widened", path, change)
    for key in _RESTRICTIONS:
        had, has = old.get(key) or None, new.get(key) or None
        if not same(had, has):
            kind = "narrowed" if had is None else "widened" if has is None else "replaced"
            yield SchemaDifference(kind, path, f"{key} {arrow(had, has)}")


def _choices(old: list[Any] | None, new: list[Any] | None, path: str) -> Iterator[SchemaDifference]:
    if old is not None and new is not None:
        if gone := missing_from(old, new):
            yield SchemaDifference("narrowed", path, f"can no longer be {listed(gone, show)}")
        if come := missing_from(new, old):
            yield SchemaDifference("widened", path, f"can now be {listed(come, show)}")
    elif new is not None:
        yield SchemaDifference("narrowed", path, f"can now only be {listed(new, show)}")
    elif old is not None:
        yield SchemaDifference("widened", path, f"is no longer only {listed(old, show)}")


def _limit(node: Schema, key: str) -> tuple[float, int]:
    """The limit, and a nudge inwards if it is itself excluded."""
    absent = (_LOWER | _UPPER)[key]
    if key not in ("minimum", "maximum"):
        return node.get(key, absent), 0
    if node.get("type") == "integer":
        bound = whole_bounds(node)[key == "maximum"]
        return absent if bound is None else bound, 0
    inwards, tighter = (1, max) if key == "minimum" else (-1, min)
    excluded = node.get(f"exclusive{key.capitalize()}")
    return tighter([(node.get(key, absent), 0), *([] if excluded is None else [(excluded, inwards)])])


def _limit_text(limit: tuple[float, int], key: str) -> str:
    return "none" if limit[0] == (_LOWER | _UPPER)[key] else f"{limit[0]}{' (excluded)' if limit[1] else ''}"
