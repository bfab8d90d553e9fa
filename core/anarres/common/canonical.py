"""Canonical JSON and the digests made from it."""

import hashlib
from typing import Any


def sort_keys(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: sort_keys(value[key]) for key in sorted(value)}
    if isinstance(value, (list, tuple)):
        return [sort_keys(item) for item in value]
    return value


def to_json(value: Any, indent: int | None = None) -> bytes:
    """UTF-8 JSON with keys in the order given, floats spelled as the formats require, non-finite as null."""
    import pydantic_core  # not at the top: a check with nothing stale must not pay for it

    return pydantic_core.to_json(value, indent=indent, inf_nan_mode="null")


def sha256(content: bytes) -> str:
    return "sha256:" + hashlib.sha256(content).hexdigest()


def digest(value: Any) -> str:
    """The formats' digest of a JSON value: compact, keys sorted at every level."""
    return sha256(to_json(sort_keys(value)))
