"""The parts of an observation that a seed decides, without random ids and this machine's paths."""

import functools
import re
import uuid
from collections.abc import Callable
from typing import Any

from anarres_adapters.envelope.portable import portable
from anarres_adapters.worker.secrets.redaction import without_credentials

_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.I)
# Shorter ones would too often be some other number by chance.
_ID = re.compile(rf"(?<![0-9a-f])(?:{_UUID.pattern}|[0-9a-f]{{8,32}})(?![0-9a-f])", re.I)
_drawn: dict[str, str] = {}
"""The digits of each UUID that this process drew, by the first eight."""


@functools.cache
def note_uuids() -> None:
    """Call before importing a package: an id such as `uuid4().hex[:8]` cannot be told by its looks."""
    draw = uuid.uuid4

    @functools.wraps(draw)
    def noting() -> uuid.UUID:
        drawn = draw()
        _drawn[drawn.hex[:8]] = drawn.hex
        return drawn

    uuid.uuid4 = noting


def without_result(observation: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in observation.items() if name not in ("reward", "done")}


def content(observation: dict[str, Any]) -> dict[str, Any]:
    """Without `metadata`, which may hold timings and answers, unless that is all there is."""
    fields = {name: value for name, value in observation.items() if name != "metadata"}
    return fields if any(value not in (None, "") for value in fields.values()) else observation


def comparable(observation: dict[str, Any]) -> dict[str, Any]:
    """The content, without what no seed governs: UUIDs, and where the checkout lies."""
    fields = content(without_result(observation))
    found: dict[str, Any] = with_texts(lambda text: stable_text(_UUID.sub("UUID", text)), fields)
    return found


def stable_text(text: str) -> str:
    """Without the ids that this process drew, and without this machine's paths."""
    return portable(without_credentials(_ID.sub(_unless_drawn, text)))


def _unless_drawn(found: re.Match[str]) -> str:
    digits = found[0].lower().replace("-", "")
    return "UUID" if _drawn.get(digits[:8], "").startswith(digits) else found[0]


def with_texts(change: Callable[[str], str], value: Any) -> Any:
    if isinstance(value, str):
        return change(value)
    if isinstance(value, dict):
        return {key: with_texts(change, part) for key, part in value.items()}
    if isinstance(value, list):
        return [item if isinstance(item, (int, float)) else with_texts(change, item) for item in value]
    return value
