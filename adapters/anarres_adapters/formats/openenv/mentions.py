"""Text for an action, taken from an observation: a `target_service` is one of its `services`.

No schema says so, yet without such names a trace would see little but the penalty for an unknown one.
"""

from collections.abc import Iterator
from typing import Any

from anarres_adapters.formats.openenv.actions import FILLERS

_LABELS = ("id", "name")
_LONGEST = 60


def with_mentions(action: Any, observation: dict[str, Any], turn: int) -> Any:
    """`action`, with each filler word replaced by what the observation has under a like name, by `turn`."""
    if not isinstance(action, dict):
        return action
    changed = {}
    for field, value in action.items():
        known = sorted(set(_mentions(_nouns(field), observation))) if value in FILLERS else []
        changed[field] = known[turn % len(known)] if known else with_mentions(value, observation, turn)
    return changed


def _nouns(name: str) -> list[str]:
    return [word.removesuffix("s") for word in name.lower().split("_") if word not in _LABELS]


def _mentions(nouns: list[str], value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _mentions(nouns, item)
    elif isinstance(value, dict):
        for key, part in value.items():
            if any(last in nouns for last in _nouns(key)[-1:]):  # a `service_version` is no service
                yield from (name for name in _names(part) if isinstance(name, str) and len(name) <= _LONGEST)
            yield from _mentions(nouns, part)


def _names(value: Any) -> list[Any]:
    """What a value calls the things that it holds."""
    if isinstance(value, list):
        return [name for item in value for name in _labels(item)]
    return _labels(value) or list(value)


def _labels(thing: Any) -> list[Any]:
    return [thing[label] for label in _LABELS if label in thing] if isinstance(thing, dict) else [thing]
