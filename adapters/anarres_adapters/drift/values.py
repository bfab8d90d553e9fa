"""Compare JSON values, and describe what differs."""

import json
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any

from anarres_adapters.api.drift import Change, KeyRule, Rule
from anarres_adapters.drift.rounding import Precision, aligned_runs, is_close, precision_of, sketches_agree
from anarres_adapters.envelope import digests

UNKNOWN = Rule("unknown-change", "breaking", "anything changed that no other rule knows")
EXTENDED = Rule(
    "value-extended",
    "compatible",
    "an object among defaults or arguments gained attributes, or its class moved",
)
ABSENT: Any = type("Absent", (), {})()
NAMED = 3
"""How many of a kind a message names before it counts the rest."""

_WIDEST = 80
_MOST_PAIRS = 100_000
_UNKNOWN_PRECISION = Precision()
# How a snapshot names what JSON cannot hold: see `anarres_adapters.envelope.values`.
_TAG = re.compile(r"<([A-Za-z_].*)>")
_CLASS = re.compile(r"(?:\w+\.)+?(_*[A-Z][\w.<>]*)")


def same(old: Any, new: Any, precision: Precision = _UNKNOWN_PRECISION) -> bool:
    """Equal but for rounding. Unlike `==`, it tells true from 1."""
    if type(old) is float and type(new) is float:
        return is_close(old, new, precision)
    if digests.members_of(old) or digests.members_of(new):
        return _same_digest(old, new)
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(_same_member(old, new, key) for key in old)
    if isinstance(old, list) and isinstance(new, list):
        precision = precision.among(old)
        return len(old) == len(new) and all(same(*pair, precision) for pair in zip(old, new, strict=True))
    if old != new and (was := digests.complex_parts(old)):
        return same(was, digests.complex_parts(new), precision)
    return bool(old == new) and isinstance(old, bool) == isinstance(new, bool)


def _same_member(old: dict[str, Any], new: dict[str, Any], key: str) -> bool:
    was, now = old.get(key, ABSENT), new.get(key, ABSENT)
    if key in ("low", "high") and old.get("kind") == new.get("kind") == "box":
        return differing_runs(was, now, precision_of(old, new)) == []
    return same(was, now, precision_of(old, new) if key == "values" else _UNKNOWN_PRECISION)


def differing_runs(old: Any, new: Any, precision: Precision) -> list[tuple[int, int, Any, Any]] | None:
    """Where two packed arrays differ: `(position, count, old, new)`. None if their sizes do."""
    runs = aligned_runs(old, new)
    if runs is None:
        return None
    precision = precision.among(was for _, was, _ in runs)
    position, differing = 0, []
    for count, was, now in runs:
        if not same(was, now, precision):
            differing.append((position, count, was, now))
        position += count
    return differing


def _same_digest(old: Any, new: Any) -> bool:
    """One side may be a bare SHA-256, or an object's state that was just short enough to be written out."""
    if digests.text_of(old) == digests.text_of(new):
        return True
    was, now = (digests.members_of(it) or digests.members_of(digests.json_digest(it)) for it in (old, new))
    if not (was and now and all(same(was.get(key), now.get(key)) for key in ("structure", "nested"))):
        return False
    return same(was["floats"], now.get("floats")) if "floats" in was else sketches_agree(was, now)


def identical(old: Any, new: Any) -> bool:
    """`==` that tells true from 1, and is quick where nothing differs."""
    return bool(old == new) and (repr(old) == repr(new) or same(old, new))


def is_extension(old: Any, new: Any) -> bool:
    """Whether they are the same, but that objects in them gained attributes or their classes moved."""
    if (was := _tagged(old)) and (now := _tagged(new)):
        classes = [_CLASS.fullmatch(tag) for tag in (was[0], now[0])]
        if classes[0] and classes[1] and classes[0][1] == classes[1][1]:
            old, new = was[1], now[1]
            if isinstance(old, dict) and isinstance(new, dict):
                new = {name: value for name, value in new.items() if name in old}
    if same(old, new):
        return True
    if isinstance(old, dict) and isinstance(new, dict):
        return old.keys() == new.keys() and all(is_extension(value, new[key]) for key, value in old.items())
    if isinstance(old, list) and isinstance(new, list):
        return len(old) == len(new) and all(map(is_extension, old, new))
    return False


def _tagged(value: Any) -> tuple[str, Any] | None:
    """The name and content of `{"<name>": content}`."""
    if isinstance(value, dict) and len(value) == 1:
        [(key, content)] = value.items()
        if match := _TAG.fullmatch(key):
            return match[1], content
    return None


def show(value: Any) -> str:
    text = _text(value)
    return text if len(text) <= _WIDEST else text[: _WIDEST - 1] + "…"


def arrow(old: Any, new: Any) -> str:
    """`old → new`; of two long values, the part where they begin to differ."""
    was, now = _text(old), _text(new)
    first = next(
        (i for i, (a, b) in enumerate(zip(was, now, strict=False)) if a != b), min(len(was), len(now))
    )
    start = first - _WIDEST // 4 if first > _WIDEST * 3 // 4 else 0
    return " → ".join(
        ("…" if start else "") + text[start : start + _WIDEST] + ("…" if len(text) > start + _WIDEST else "")
        for text in (was, now)
    )


def _text(value: Any) -> str:
    if value is ABSENT:
        return "absent"
    if digest := digests.members_of(value):
        return str(digest["exact"])
    if tagged := _tagged(value):
        return f"{tagged[0]}({_text(tagged[1])})"
    if isinstance(value, str) and _TAG.fullmatch(value):
        return value
    return "none" if value is None else json.dumps(value, ensure_ascii=False, sort_keys=True)


def quoted(name: str) -> str:
    return f"`{name}`"


def listed(items: Collection[Any], text_of: Callable[[Any], str] = quoted, joint: str = ", ") -> str:
    """The first few, and a count of the rest."""
    text = joint.join(text_of(item) for item, _ in zip(items, range(NAMED), strict=False))
    return f"{text} and {len(items) - NAMED:,} more" if len(items) > NAMED else text


def lost_and_gained(old: list[Any], new: list[Any]) -> str:
    """`"a" removed, "b" added`; empty if only their order differs."""
    moves = (("removed", missing_from(old, new)), ("added", missing_from(new, old)))
    return ", ".join(f"{listed(values, show)} {verb}" for verb, values in moves if values)


def missing_from(values: list[Any], others: list[Any]) -> list[Any]:
    """Those of `values` that `others` lacks."""
    missing, unmatched = _not_among(values, others), _not_among(others, values)
    if len(missing) * len(unmatched) > _MOST_PAIRS:
        return [] if same(missing, unmatched) else missing
    return [value for value in missing if not any(same(value, other) for other in unmatched)]


def _not_among(values: list[Any], others: list[Any]) -> list[Any]:
    present = set(map(_text, others))
    return [value for value in values if _text(value) not in present]


def differing_keys(old: dict[str, Any], new: dict[str, Any], known: Iterable[str] = ()) -> list[str]:
    keys = sorted((old.keys() | new.keys()) - set(known))
    return [key for key in keys if not _same_member(old, new, key)]


def details(old: Any, new: Any) -> str:
    """Where inside two values they differ, and how."""
    return listed(list(_leaves(old, new, "")), str, "; ")


def _leaves(old: Any, new: Any, path: str) -> Iterator[str]:
    was, now = _tagged(old), _tagged(new)
    is_alike = was and now and was[0] == now[0] and not digests.members_of(old)
    if was and now and is_alike and isinstance(was[1], dict) and isinstance(now[1], dict):
        yield from _leaves(was[1], now[1], path)
    elif isinstance(old, dict) and isinstance(new, dict) and not (was or now):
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
            yield UNKNOWN.change(f"{subject} `{key}`", details(old.get(key, ABSENT), new.get(key, ABSENT)))


def value_changed(rule: Rule, subject: str) -> KeyRule:
    """Reports any change to a key's value as `subject: old → new`."""
    return lambda old, new: [rule.change(subject, arrow(old, new))]


def guarded(rule: KeyRule, subject: str, old: Any, new: Any) -> list[Change]:
    """A rule's changes. Values that were edited out of the shape that it expects are still a change."""
    try:
        return list(rule(old, new))
    except (AttributeError, LookupError, TypeError, ValueError, OverflowError):
        return [UNKNOWN.change(subject, details(old, new))]
