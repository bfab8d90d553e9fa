"""Compare values that a snapshot records by origin, such as `${API_KEY}` and `${LEVEL#TAG}`."""

import re
from typing import Any

from anarres_adapters.api.drift import Change, Rule
from anarres_adapters.worker.secrets.redaction import STAND_IN, tag_of

OTHER_KEY = Rule("other-key", "info", "a hidden setting was approved under another user's key")
IN_CLEAR = Rule("value-in-clear", "info", "the snapshot spells out what is now recorded by its origin")


def normalized(old: Any, new: Any) -> tuple[Any, list[Change]]:
    """`old`, written as in `new` wherever the value may be the same; and a remark on each such value."""
    found: set[tuple[Rule, str]] = set()
    old = _normalize(old, new, found)
    texts = {
        OTHER_KEY: "the value of {} was approved under another user's key, so only the traces check it",
        IN_CLEAR: "the snapshot may hold the value of {}. `anarres accept` takes it out; if it is a secret, "
        "replace it, since git keeps the old file",
    }
    return old, [rule.says(texts[rule].format(label)) for rule, label in sorted(found)]


def _normalize(old: Any, new: Any, found: set[tuple[Rule, str]]) -> Any:
    if old == new:
        return old
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: _normalize(item, new[key], found) if key in new else item for key, item in old.items()}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return [_normalize(was, now, found) for was, now in zip(old, new, strict=True)]
    if not (type(old) in (str, int) and isinstance(new, str) and STAND_IN.search(new)):
        return old
    literals = STAND_IN.split(new)[:: STAND_IN.groups + 1]
    match = re.fullmatch("(.+?)".join(map(re.escape, literals)), str(old), re.DOTALL)
    if match is None:
        return old
    pairs = zip(match.groups(), STAND_IN.finditer(new), strict=True)
    rules = [(_rule(was, now), now["label"]) for was, now in pairs if was != now[0]]
    if not all(rule for rule, _ in rules):
        return old
    found.update((rule, label) for rule, label in rules if rule)
    return new


def _rule(text: str, now: re.Match[str]) -> Rule | None:
    """None if the value has changed."""
    if was := STAND_IN.fullmatch(text):
        return OTHER_KEY if was["label"] == now["label"] and was["key"] != now["key"] else None
    return IN_CLEAR if not now["key"] or tag_of(text) == now["key"] + now["digest"] else None
