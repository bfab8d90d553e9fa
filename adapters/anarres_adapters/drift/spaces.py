"""Drift in a space, given its facts (see `anarres_adapters.spaces.model`)."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.drift.rounding import Precision, precision_of
from anarres_adapters.drift.values import (
    ABSENT,
    arrow,
    details,
    differing_keys,
    differing_runs,
    listed,
    missing_from,
    show,
)
from anarres_adapters.spaces.model import KINDS, SpaceFacts

OBSERVATION = Rule("observation-space", "breaking", "anything about the observation space changed")
ACTION = Rule("action-space", "breaking", "anything about the action space changed")
BY_KEY = {"observation_space": OBSERVATION, "action_space": ACTION}

_CLASSES = {kind: name for name, kind in KINDS.items()}
_ARRAYS = {"low": "lower bound", "high": "upper bound", "nvec": "nvec", "start": "start"}
# Bounds of another length or precision differ as a matter of course.
_EFFECTS = {"shape": _ARRAYS.keys(), "dtype": {"low", "high"}}


def compare_spaces(key: str, old: SpaceFacts, new: SpaceFacts) -> Iterator[Change]:
    """`key` is `observation_space` or `action_space`."""
    return space_changes(BY_KEY[key], key.removesuffix("_space"), old, new)


def space_changes(rule: Rule, subject: str, old: SpaceFacts, new: SpaceFacts) -> Iterator[Change]:
    """Parts that changed alike make one change."""
    parts: dict[str, list[str]] = defaultdict(list)
    for path, what in _differences(old, new, ""):
        parts[what].append(path)
    for what, paths in parts.items():
        named = "" if paths == [""] else " " + listed(paths, lambda path: f"`{path}`" if path else "itself")
        yield rule.change(subject + named, what)


def _differences(old: SpaceFacts, new: SpaceFacts, path: str) -> Iterator[tuple[str, str]]:
    if old["kind"] != new["kind"]:
        yield path, f"{_short_form(old)} → {_short_form(new)}"
        return
    before, after = _children(old), _children(new)
    if differences := [*_own_differences(old, new), *_member_differences(old, new)]:
        yield path, ", ".join(differences)
    # Where a Tuple grew or shrank, its later members may only have moved.
    if isinstance(old.get("spaces"), dict) or len(before) == len(after):
        for name in before:
            if name in after:
                yield from _differences(before[name], after[name], f"{path}.{name}" if path else name)


def _children(space: SpaceFacts) -> dict[str, SpaceFacts]:
    spaces = space.get("spaces", {})
    return spaces if isinstance(spaces, dict) else {str(index): part for index, part in enumerate(spaces)}


def _short_form(space: SpaceFacts) -> str:
    name = space.get("class") or _CLASSES.get(space["kind"], space["kind"])
    if "n" in space:
        return f"{name}({space['n']})"
    return f"{name} {tuple(space['shape'])}" if space.get("shape") else str(name)


def _own_differences(old: SpaceFacts, new: SpaceFacts) -> Iterator[str]:
    changed = differing_keys(old, new, known=("spaces", "order"))
    causes = [key for key in _EFFECTS if key in changed]
    explained = {*causes, *(effect for cause in causes for effect in _EFFECTS[cause])}
    for key in [*causes, *(key for key in changed if key not in explained)]:
        was, now = old.get(key, ABSENT), new.get(key, ABSENT)
        if key == "shape":
            yield f"shape {tuple(was)} → {tuple(now)}"
        elif key in ("dtype", "class"):
            yield f"{key} {arrow(was, now)}".replace('"', "")
        elif key in _ARRAYS:
            yield from _array_difference(_ARRAYS[key], was, now, precision_of(old, new))
        elif key == "charset":
            yield _charset_difference(was, now)
        else:
            yield details(was, now) if key == "attributes" else f"{key} {details(was, now)}"


def _member_differences(old: SpaceFacts, new: SpaceFacts) -> Iterator[str]:
    before, after = _children(old), _children(new)
    if isinstance(old.get("spaces"), list):
        if len(before) != len(after):
            was, now = (listed(side.values(), _short_form) for side in (before, after))
            yield f"{len(before)} → {len(after)} members ({was} → {now})"
        return
    for verb, names in (("removed", before.keys() - after.keys()), ("added", after.keys() - before.keys())):
        if names:
            yield f"{listed(sorted(names))} {verb}"
    shared = before.keys() & after.keys()
    first, second = ([name for name in side.get("order", ()) if name in shared] for side in (old, new))
    if first != second:
        yield f"key order {arrow(first, second)}, which moves the flattened layout"


def _charset_difference(old: str, new: str) -> str:
    lost, gained = ("".join(missing_from(list(a), list(b))) for a, b in ((old, new), (new, old)))
    parts = [f"{verb} {show(letters)}" for verb, letters in (("lost", lost), ("gained", gained)) if letters]
    return "charset " + (" and ".join(parts) if old and new and parts else arrow(old or "any", new or "any"))


def _array_difference(name: str, old: Any, new: Any, precision: Precision) -> Iterator[str]:
    if not isinstance(old, list) and not isinstance(new, list):
        yield f"{name} {_bounds(old, new)}"
    elif (runs := differing_runs(old, new, precision)) is None:
        yield f"{name} {arrow(old, new)}"
    elif runs:
        position, _, was, now = runs[0]
        others = sum(count for _, count, _, _ in runs) - 1
        yield f"{name} [{position}] {_bounds(was, now)}" + (f" and {others:,} more" if others else "")


def _bounds(old: Any, new: Any) -> str:
    return arrow(old, new).replace('"', "")
