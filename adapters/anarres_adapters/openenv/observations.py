"""What of an observation belongs to the task."""

import re
from collections.abc import Callable
from typing import Any

from anarres_adapters.gather.portable import portable

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


def content(observation: dict[str, Any]) -> dict[str, Any]:
    """Without `metadata`, which may hold timings and answers, unless that is all there is."""
    fields = {name: value for name, value in observation.items() if name != "metadata"}
    return fields if any(value not in (None, "") for value in fields.values()) else observation


def comparable(observation: dict[str, Any]) -> dict[str, Any]:
    """The content, without what no seed governs: UUIDs, and where the checkout lies."""
    steady: dict[str, Any] = with_texts(lambda text: portable(_UUID.sub("UUID", text)), content(observation))
    return steady


def with_texts(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: with_texts(change, part) for key, part in value.items()}
    if isinstance(value, list):
        return [item if isinstance(item, (int, float)) else with_texts(change, item) for item in value]
    return value
