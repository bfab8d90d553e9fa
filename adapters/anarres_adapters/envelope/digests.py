"""Digests of values that are too large for a snapshot.

A SHA-256 changes with the last bit of any float, which varies between CPUs and NumPy versions. So a value
with floats in it is recorded as `{"<digest>": {"exact": SHA256, ...}}`, with more members that can be
compared within a tolerance. `anarres_adapters.drift.values.same` compares them.
"""

import hashlib
import json
import re
import struct
from contextlib import suppress
from typing import Any

TAG = "<digest>"
_MOST_LISTED = 400
_BUCKETS = 64
_COMPLEX = re.compile(r"<(\(?[-+.\de]+j\)?)>")


def text_of(value: Any) -> str:
    """JSON text in which each digest is only its SHA-256."""
    return json.dumps(_exact(value), sort_keys=True)


def members_of(value: Any) -> dict[str, Any] | None:
    """The members of a digest with floats; None for any other value."""
    members = value.get(TAG) if isinstance(value, dict) and len(value) == 1 else None
    return members if isinstance(members, dict) and "exact" in members else None


def json_digest(value: Any) -> Any:
    """`structure` covers all but the floats, which are listed or, if many, sketched."""
    floats: list[float] = []
    nested: list[Any] = []
    structure = _sha256(json.dumps(_without_floats(value, floats, nested), sort_keys=True).encode())
    exact = _sha256(text_of(value).encode())
    if not floats and not nested:
        return exact
    members: dict[str, Any] = {"floats": floats}
    if len(floats) > _MOST_LISTED:
        with suppress(ImportError):
            import numpy as np

            members = _sketch(np.array(floats)) or {"floats": _sha256(text_of(floats).encode())}
    return {TAG: {"exact": exact, "structure": structure, **members, "nested": nested}}


def array_digest(array: Any) -> Any:
    """Of a NumPy array of booleans or real numbers."""
    exact = _sha256(array.tobytes())
    sketch = _sketch(array) if array.dtype.kind == "f" else None
    return {TAG: {"exact": exact, **sketch}} if sketch else exact


def to_float32(number: float) -> float:
    """The nearest float32; infinity beyond their range."""
    try:
        return float(struct.unpack("f", struct.pack("f", number))[0])
    except OverflowError:
        return number * float("inf")


def is_round(number: float) -> bool:
    """Whether five digits give it, as a float64 or a float32. Such a number was typed, not computed."""
    short = float(f"{number:.5g}")
    return number in (short, to_float32(short))


def complex_parts(value: Any) -> list[float] | None:
    """Of a complex number, which a snapshot holds as `"<(1+2j)>"`."""
    if isinstance(value, str) and (match := _COMPLEX.fullmatch(value)):
        with suppress(ValueError):
            return [complex(match[1]).real, complex(match[1]).imag]
    return None


def _sketch(array: Any) -> dict[str, Any] | None:
    """A random projection: weighted sums, in which rounding errors cancel and an edit does not.

    The terms are `asinh(x / scale)`, so that a huge value cannot hide a change to an ordinary one.
    None if every value is round, and so the same on every machine.
    """
    import numpy as np

    with np.errstate(all="ignore"):
        values = np.asarray(array, np.float64).ravel()
        finite = values[np.isfinite(values)]
        if all(map(is_round, finite[:_BUCKETS].tolist())) and all(map(is_round, np.unique(finite).tolist())):
            return None
        is_single = (finite.astype(np.float32) == finite).all() and (
            array.dtype == np.float32 or (finite % 1).any()
        )
        scale = min(1.0, float(abs(finite).max()))
        terms = np.nan_to_num(np.arcsinh(values / scale), nan=2000.0, posinf=1000.0, neginf=-1000.0)
        # Weights of 0.5 to 1 with either sign. NumPy's generators may change between versions.
        draws = np.frombuffer(hashlib.shake_128().digest(2 * values.size), "<i2") / 2**16
        terms *= draws + np.copysign(0.5, draws)
        sums = [float(terms[bucket::_BUCKETS].sum()) for bucket in range(_BUCKETS)]
    return {
        "count": values.size,
        "precision": "float32" if is_single else "float64",
        "scale": scale,
        "sums": " ".join(map(repr, sums)),
    }


def _without_floats(value: Any, floats: list[float], nested: list[Any]) -> Any:
    if members_of(value):
        nested.append(value)
        return TAG
    if isinstance(value, dict):
        return {key: _without_floats(value[key], floats, nested) for key in sorted(value)}
    if isinstance(value, list):
        return [_without_floats(item, floats, nested) for item in value]
    if parts := [value] if isinstance(value, float) else complex_parts(value):
        floats += parts
        return float(len(parts))
    return value


def _exact(value: Any) -> Any:
    if members := members_of(value):
        return members["exact"]
    if isinstance(value, dict):
        return {key: _exact(item) for key, item in value.items()}
    return [_exact(item) for item in value] if isinstance(value, list) else value


def _sha256(content: bytes) -> str:
    return f"<sha256 {hashlib.sha256(content).hexdigest()}>"
