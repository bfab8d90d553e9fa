"""Names that are safe as a file's name and as part of an asset key."""

import re
from collections.abc import Mapping
from typing import TypeVar

from anarres.store.results import key_of

K = TypeVar("K")
_LONGEST = 48


def labels(texts: Mapping[K, str]) -> dict[K, str]:
    """Each text itself where it can serve, and otherwise its letters and digits. No two are alike."""
    found: dict[K, str] = {}
    taken: set[str] = set()
    plain = {key: re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_") for key, text in texts.items()}
    for key in sorted(texts, key=lambda key: (plain[key] != texts[key], texts[key])):
        label = plain[key]
        if not label or len(label) > _LONGEST or _folded(label) in taken:
            label = f"{label[:_LONGEST]}_{key_of(key)[:6]}".lstrip("_")
        taken.add(_folded(label))
        found[key] = label
    return found


def _folded(label: str) -> str:
    """Dagster reads a hyphen as an underscore, and macOS does not tell cases apart."""
    return re.sub(r"[-_]+", "_", label).lower()
