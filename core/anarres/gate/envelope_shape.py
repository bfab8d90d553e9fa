"""The outline of an envelope, as far as the drift rules rely on it."""

from collections.abc import Iterable
from typing import Any

# A dict lists an object's members, `?` marking those that may be absent or null and `*` standing for any
# name. A list holds the shape of its items. `BADGE` says that an error badge may stand in for the object.
BADGE = "or a badge"
_SPACE = {"kind": str, "shape": [int], "dtype": str, "details": dict}
_ENV_SPEC = {BADGE: True, "observation_space": _SPACE, "action_space": _SPACE, "num_envs?": int}
_PARAM = {"name": str, "type?": str, "required?": bool, "choices?": list}
_BRANCH = {"params": dict, "default?": bool, "env_spec?": _ENV_SPEC}
_ENVELOPE = {
    "target?": dict,
    "env_spec?": _ENV_SPEC,
    "env_contracts?": {BADGE: True, "discriminants": [str], "branches": [_BRANCH]},
    "corners?": [str],
    "native_chunk?": int,
    "params?": {"param_spec?": {"params?": [_PARAM], "extra?": str}, "signature_tier?": [_PARAM]},
    "variants?": {"catalog?": [{"id": str, "params?": dict, "metadata?": dict}], "variations?": {"*": list}},
    "runtime?": dict,
}
_NAMES = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "true or false"}


def is_badge(piece: Any) -> bool:
    return isinstance(piece, dict) and isinstance(piece.get("error"), str)


def _is(value: Any, expected: type) -> bool:
    return type(value) is expected  # isinstance would take true for an integer


def misshapen(value: Any, shape: Any = _ENVELOPE, path: str = "") -> str | None:
    """The first thing that is wrong with the shape of an envelope; None if nothing is."""
    expected = shape if isinstance(shape, type) else type(shape)
    if not _is(value, expected):
        return f"`{path.lstrip('.')}` must be {_NAMES[expected]}"
    parts: list[tuple[Any, Any, str]] = []
    if isinstance(shape, list):
        items = _unlike(value) if _is_flat(shape[0]) else enumerate(value)
        parts = [(item, shape[0], f"{path}[{index}]") for index, item in items]
    elif isinstance(shape, dict) and not (BADGE in shape and is_badge(value)):
        for pattern, inner in shape.items():
            for name in value if pattern == "*" else [pattern.removesuffix("?")]:
                if pattern != BADGE and not (pattern.endswith("?") and value.get(name) is None):
                    parts.append((value.get(name), inner, f"{path}.{name}"))
    return next(filter(None, (misshapen(*part) for part in parts)), None)


def _is_flat(shape: Any) -> bool:
    return isinstance(shape, dict) and all(isinstance(inner, type) for inner in shape.values())


def _unlike(items: list[Any]) -> Iterable[tuple[int, Any]]:
    """The first of each kind, by keys and their values' types: a catalog has thousands, and all alike."""
    first: dict[Any, tuple[int, Any]] = {}
    for index, item in enumerate(items):
        kind = (*item, *map(type, item.values())) if isinstance(item, dict) else type(item)
        first.setdefault(kind, (index, item))
    return first.values()
