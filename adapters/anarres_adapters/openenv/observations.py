"""What of an observation belongs to the task."""

import re
from typing import Any

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)


def content(observation: dict[str, Any]) -> dict[str, Any]:
    """Without `metadata`, which may hold timings and answers, unless that is all there is."""
    fields = {name: value for name, value in observation.items() if name != "metadata"}
    return fields if any(value not in (None, "") for value in fields.values()) else observation


def comparable(observation: dict[str, Any]) -> dict[str, Any]:
    """The content, with every UUID alike: no seed governs them."""
    return {name: _without_uuids(value) for name, value in content(observation).items()}


def _without_uuids(value: Any) -> Any:
    if isinstance(value, str):
        return _UUID.sub("UUID", value)
    if isinstance(value, dict):
        return {key: _without_uuids(part) for key, part in value.items()}
    if isinstance(value, list) and not (value and isinstance(value[0], (int, float))):
        return [_without_uuids(item) for item in value]
    return value
