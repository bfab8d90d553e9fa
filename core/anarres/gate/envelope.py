"""The describe envelope, `rlmesh.describe.v1`: building one from gathered pieces, and reading one back."""

import json
import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from anarres.common.canonical import to_json
from anarres.common.files import MAX_SNAPSHOT, MIB, read_json, shown
from anarres.errors import AnarresError, NewerFormat, suggestion
from anarres.version import __version__
from anarres_adapters.envelope.names import CORNERS

Envelope = dict[str, Any]
"""As JSON. Fields that a later producer added are kept, so `checked_envelope` checks it at run time."""

DESCRIBE_LABEL = "dev.rlmesh.describe"
SCHEMA_VERSION = 1
MAX_PIECES = 4 * MIB

FIELDS = {
    "env": ("target", "env_spec", "env_tags", "env_contracts", "params", "variants", "runtime"),
    "model": ("target", "model_spec", "corners", "native_chunk", "params", "variants", "runtime"),
}
_ALWAYS_PRESENT = ("env_spec", "env_tags", "model_spec")
_TIMESTAMP = (
    r"(\d{4}-\d\d-\d\d)[Tt]([01]\d|2[0-3]):[0-5]\d:([0-5]\d|60)(\.\d+)?([Zz]|[+-]([01]\d|2[0-3]):[0-5]\d)"
)

# The shape that the drift rules rely on. In a dict, `?` marks an optional member and `*` matches any name.
# A list holds the shape of its items. `_OR_ERROR` says that `{"error": ...}` may replace the object.
_OR_ERROR = "or an error"
_SPACE = {"kind": str, "shape": [int], "dtype": str, "details": dict}
_ENV_SPEC = {_OR_ERROR: True, "observation_space": _SPACE, "action_space": _SPACE, "num_envs?": int}
_PARAM = {"name": str, "type?": str, "required?": bool, "choices?": list}
_BRANCH = {"params": dict, "default?": bool, "env_spec?": _ENV_SPEC}
_ENVELOPE = {
    "target?": dict,
    "env_spec?": _ENV_SPEC,
    "env_contracts?": {_OR_ERROR: True, "discriminants": [str], "branches": [_BRANCH]},
    "corners?": [str],
    "native_chunk?": int,
    "params?": {"param_spec?": {"params?": [_PARAM], "extra?": str}, "signature_tier?": [_PARAM]},
    "variants?": {"catalog?": [{"id": str, "params?": dict, "metadata?": dict}], "variations?": {"*": list}},
    "runtime?": dict,
}
_NAMES = {dict: "an object", list: "a list", str: "a string", int: "an integer", bool: "true or false"}


def build_envelope(kind: str, pieces: Mapping[str, Any], generated_at: str | None = None) -> str:
    """The canonical JSON text of an envelope. Raises `AnarresError`, naming the invariant that is broken."""
    return to_json(ordered_envelope(kind, pieces, generated_at)).decode()


def ordered_envelope(kind: str, pieces: Mapping[str, Any], generated_at: str | None = None) -> Envelope:
    """The same envelope as a dict in canonical key order.

    Give it gathered pieces only, never those of a finished envelope: its rounding of floats is not
    idempotent.
    """
    _check_fields(kind, pieces)
    envelope: Envelope = {"schema_version": SCHEMA_VERSION, "kind": kind}
    plain = _plain(pieces)
    for name in FIELDS[kind]:
        if plain.get(name) is not None or name in _ALWAYS_PRESENT:
            envelope[name] = plain.get(name)
    _check_model(envelope)
    runtime = envelope.get("runtime")
    if isinstance(runtime, dict) and runtime.get("component") == "anarres-ci":
        envelope["runtime"] = dict(sorted({"package_version": __version__, **runtime}.items()))
    return _stamped(envelope, generated_at)


def _stamped(envelope: Envelope, generated_at: str | None) -> Envelope:
    """A finished envelope with `generated_at`, if that is given, in its place."""
    if generated_at is None:
        return envelope
    head = {"schema_version": SCHEMA_VERSION, "kind": envelope["kind"], "generated_at": None}
    return head | envelope | {"generated_at": checked_timestamp(generated_at)}


def stamped_text(text: str, generated_at: str | None) -> str:
    """The same for its canonical text."""
    return text if generated_at is None else to_json(_stamped(json.loads(text), generated_at)).decode()


def read_envelope(path: Path) -> Envelope:
    """An envelope file, ours or another producer's."""
    return checked_envelope(read_json(path, MAX_SNAPSHOT), shown(path))


def checked_envelope(envelope: Any, origin: str) -> Envelope:
    """`envelope`, once it is known to have the shape that the drift rules rely on."""
    again = "Write it again with `anarres describe`, or with `anarres accept` if it is a snapshot."
    if not isinstance(envelope, dict) or "schema_version" not in envelope:
        raise AnarresError(f"{origin}: not a describe envelope: it has no `schema_version`. {again}")
    version = envelope["schema_version"]
    if isinstance(version, str) and version.startswith("anarres-ci.lock."):
        raise AnarresError(
            f"{origin}: a lock file, not an envelope. That is anarres.describe.json, beside it."
        )
    if type(version) is not int or version < 1:
        raise AnarresError(f"{origin}: `schema_version` must be a positive integer. {again}")
    if version > SCHEMA_VERSION:
        raise NewerFormat(
            f"{origin}: `schema_version` is {version}, and anarres-ci {__version__} reads only "
            f"{SCHEMA_VERSION}. Upgrade anarres-ci."
        )
    try:
        known = {name for fields in FIELDS.values() for name in fields}
        _check_fields(envelope.get("kind"), {name: envelope[name] for name in known & envelope.keys()})
    except AnarresError as error:
        raise AnarresError(f"{origin}: {error}") from None
    if fault := _shape_fault(envelope):
        raise AnarresError(f"{origin}: {fault}. {again}")
    return envelope


def checked_timestamp(text: str) -> str:
    from datetime import date

    match = re.fullmatch(_TIMESTAMP, text, re.ASCII) if isinstance(text, str) else None
    try:
        date.fromisoformat(match[1] if match else "")
    except ValueError:
        raise AnarresError(
            f"`generated_at` must be an RFC 3339 timestamp such as 2026-06-28T19:30:00Z, not {text!r}."
        ) from None
    return text


def _check_fields(kind: Any, pieces: Mapping[str, Any]) -> None:
    if kind not in tuple(FIELDS):
        raise AnarresError(f"`kind` must be `env` or `model`, not {kind!r}.")
    if not isinstance(pieces, Mapping):
        raise AnarresError(f"the pieces must be a mapping of fields, not a {type(pieces).__name__}.")
    other = "model" if kind == "env" else "env"
    for name, piece in pieces.items():
        if name in FIELDS[kind] or (name in FIELDS[other] and piece is None):
            continue
        if name in FIELDS[other]:
            raise AnarresError(
                f"`{name}` belongs to kind `{other}`, and this is kind `{kind}`. Leave it out."
            )
        if name in ("schema_version", "kind", "generated_at"):
            raise AnarresError(f"`{name}` is set by the builder. Leave it out of the pieces.")
        raise AnarresError(
            f"`{name}` is not a field of an envelope, which has {', '.join(FIELDS[kind])}."
            + suggestion(str(name), FIELDS[kind])
        )


def _check_model(envelope: Envelope) -> None:
    if "corners" in envelope:
        corners = envelope["corners"]
        if not (isinstance(corners, list) and corners and corners == [c for c in CORNERS if c in corners]):
            raise AnarresError(
                f"`corners` must be one or more of {', '.join(CORNERS)}, in that order, not {corners!r}."
            )
    if type(envelope.get("native_chunk", 0)) is not int:
        raise AnarresError(f"`native_chunk` must be an integer, not {envelope['native_chunk']!r}.")


def _plain(pieces: Mapping[str, Any]) -> dict[str, Any]:
    """The pieces as the reference builder sees them: written as JSON and read again."""
    try:
        text = json.dumps(dict(pieces))
        if len(text) > MAX_PIECES:
            raise AnarresError(
                f"the envelope's pieces take {len(text):,} bytes, over the format's limit of 4 MiB. Shorten "
                "the catalog, give large Box spaces uniform bounds, or split the source."
            )
        plain: dict[str, Any] = json.loads(
            text,
            parse_float=_reread,
            parse_int=_integer,
            parse_constant=lambda _: None,
            object_hook=lambda members: dict(sorted(members.items())),
        )
        to_json(plain)  # finds lone surrogates, and nesting too deep to write
    except (TypeError, ValueError, OverflowError, RecursionError) as error:
        raise AnarresError(f"the envelope's pieces cannot be written as JSON: {error}.") from None
    return plain


def _integer(text: str) -> int | float:
    number = int(text)
    return number if -(2**63) <= number < 2**64 else _reread(text)


def _reread(text: str) -> float:
    """A number as the reference reads it, which may be one unit in the last place from what was written."""
    mantissa, _, exponent = text.lstrip("-").partition("e")
    whole, _, fraction = mantissa.partition(".")
    digits, power = int(whole + fraction), int(exponent or 0) - len(fraction)
    while digits >= 2**64:
        digits, power = digits // 10, power + 1
    number = float(digits)
    if power < -308:
        number, power = number / 1e308, power + 308
    scale = float(f"1e{abs(power)}")
    number = number * scale if power >= 0 else number / scale
    if math.isinf(number):
        raise OverflowError("a number is beyond the range of a float")
    return -number if text.startswith("-") else number


def is_error(piece: Any) -> bool:
    return isinstance(piece, dict) and isinstance(piece.get("error"), str)


def _is(value: Any, expected: type) -> bool:
    return type(value) is expected  # isinstance would take true for an integer


def _shape_fault(value: Any, shape: Any = _ENVELOPE, path: str = "") -> str | None:
    """The first thing that is wrong with the shape of an envelope; None if nothing is."""
    expected = shape if isinstance(shape, type) else type(shape)
    if not _is(value, expected):
        return f"`{path.lstrip('.')}` must be {_NAMES[expected]}"
    parts: list[tuple[Any, Any, str]] = []
    if isinstance(shape, list):
        items = _distinct(value) if _is_flat(shape[0]) else enumerate(value)
        parts = [(item, shape[0], f"{path}[{index}]") for index, item in items]
    elif isinstance(shape, dict) and not (_OR_ERROR in shape and is_error(value)):
        for pattern, inner in shape.items():
            for name in value if pattern == "*" else [pattern.removesuffix("?")]:
                if pattern != _OR_ERROR and not (pattern.endswith("?") and value.get(name) is None):
                    parts.append((value.get(name), inner, f"{path}.{name}"))
    return next(filter(None, (_shape_fault(*part) for part in parts)), None)


def _is_flat(shape: Any) -> bool:
    return isinstance(shape, dict) and all(isinstance(inner, type) for inner in shape.values())


def _distinct(items: list[Any]) -> Iterable[tuple[int, Any]]:
    """The first of each kind, by keys and their values' types: a catalog has thousands, and all alike."""
    first: dict[Any, tuple[int, Any]] = {}
    for index, item in enumerate(items):
        kind = (*item, *map(type, item.values())) if isinstance(item, dict) else type(item)
        first.setdefault(kind, (index, item))
    return first.values()
