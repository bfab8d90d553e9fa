"""Comparing JSON values, and wording what differs."""

import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from anarres.drift.rule import Rule
from anarres.finding import Change

UNKNOWN = Rule("unknown-change", "breaking", "anything changed that no other rule knows")
ABSENT: Any = type("Absent", (), {})()
NAMED = 3
"""How many of a kind a message spells out before it counts the rest."""

_WIDEST = 80
# A few units in the last place of a float64: what another platform's `cos`, or an envelope's own
# rounding, can move.
_ROUNDING = 1e-15


def same(old: Any, new: Any) -> bool:
    """Equal but for rounding. Unlike `==`, it tells true from 1."""
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(same(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(same, old, new))
    if type(old) is float and type(new) is float:
        return math.isclose(old, new, rel_tol=_ROUNDING)
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def identical(old: Any, new: Any) -> bool:
    """`==` that tells true from 1, and is quick where nothing differs."""
    return bool(old == new) and (repr(old) == repr(new) or same(old, new))


def show(value: Any) -> str:
    text = _spelled(value)
    return text if len(text) <= _WIDEST else text[: _WIDEST - 1] + "…"


def arrow(old: Any, new: Any) -> str:
    """`old → new`; of two long values, the part where they begin to differ."""
    was, now = _spelled(old), _spelled(new)
    parting = next(
        (i for i, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), min(len(was), len(now))
    )
    start = parting - _WIDEST // 4 if parting > _WIDEST * 3 // 4 else 0
    return " → ".join(
        ("…" if start else "") + text[start : start + _WIDEST] + ("…" if len(text) > start + _WIDEST else "")
        for text in (was, now)
    )


def _spelled(value: Any) -> str:
    if value is ABSENT:
        return "absent"
    return "none" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def quoted(name: str) -> str:
    return f"`{name}`"


def listed(items: Collection[Any], spell: Callable[[Any], str] = quoted, joint: str = ", ") -> str:
    """The first few, and a count of the rest."""
    text = joint.join(spell(item) for item, _ in zip(items, range(NAMED), strict=False))
    return f"{text} and {len(items) - NAMED:,} more" if len(items) > NAMED else text


def missing_from(values: list[Any], others: list[Any]) -> list[Any]:
    """Those of `values` that `others` lacks."""
    present = set(map(_spelled, others))
    return [value for value in values if _spelled(value) not in present]


def differing_keys(old: dict[str, Any], new: dict[str, Any], known: Iterable[str] = ()) -> list[str]:
    keys = sorted((old.keys() | new.keys()) - set(known))
    return [key for key in keys if not same(old.get(key, ABSENT), new.get(key, ABSENT))]


def details(old: Any, new: Any) -> str:
    """Where inside two values they differ, and how."""
    return listed(list(_leaves(old, new, "")), str, "; ")


def _leaves(old: Any, new: Any, path: str) -> Iterator[str]:
    if isinstance(old, dict) and isinstance(new, dict):
        for key in differing_keys(old, new):
            yield from _leaves(old.get(key, ABSENT), new.get(key, ABSENT), f"{path}.{key}" if path else key)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new) and _is_deep(old):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from _leaves(*pair, f"{path}[{index}]")
    elif not same(old, new):
        yield f"`{path}` {arrow(old, new)}" if path else arrow(old, new)


def _is_deep(items: list[Any]) -> bool:
    return len(items) > 8 or any(isinstance(item, dict) for item in items)


def unknown_changes(
    subject: str, old: dict[str, Any], new: dict[str, Any], known: Iterable[str]
) -> Iterator[Change]:
    """The members of two objects that differ and are not `known`. Null is the same as absent."""
    for key in differing_keys(old, new, known):
        if old.get(key) is not None or new.get(key) is not None:
            yield UNKNOWN.change(f"{subject} `{key}`: {details(old.get(key, ABSENT), new.get(key, ABSENT))}")


def guarded(rule: Callable[[Any, Any], Iterable[Change]], subject: str, old: Any, new: Any) -> list[Change]:
    """A rule's changes. Values that a hand has put out of the rule's shape are still a change."""
    try:
        return list(rule(old, new))
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        return [UNKNOWN.change(f"{subject}: {details(old, new)}")]
