"""Check keyword arguments against a factory's declared parameters, as serving it would.

The errors are worded as the reference implementation words them: a catalog entry carries the text, and
the envelope must match byte for byte.
"""

import math
from collections.abc import Mapping
from typing import Any

from anarres_adapters.envelope.signatures import EMPTY, SCALARS, Signature, declared_type, is_vector_type

_ACCEPTED: dict[str, tuple[type, ...]] = {
    "bool": (bool,),
    "str": (str,),
    "int": (int, float),
    "float": (int, float),
}
_NORM_TOLERANCE = 1e-3


def bind(signature: Signature, given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments to call with, coerced to their types. Raises `ValueError` for those that do not fit."""
    if signature.spec is None:
        return dict(given)
    declared = signature.declared
    bound = {name: _argument(signature, name, value) for name, value in given.items()}
    expected = declared | signature.parameters
    for name in expected:
        if name not in bound and signature.default(name) is EMPTY:
            raise ValueError(f"missing required parameter: {name!r}")
    unknown = ", ".join(sorted(name for name in given if name not in expected))
    if unknown and signature.spec.extra == "forbid":
        raise ValueError(
            f"unknown parameter(s): {unknown}; declare them in the ParamSpec or set extra='passthrough'"
        )
    if unknown and not signature.takes_any:
        raise ValueError(f"extra='passthrough' but {signature.name} has no **kwargs to forward: {unknown}")
    return bound


def _argument(signature: Signature, name: str, value: Any) -> Any:
    param = signature.declared.get(name)
    if param is None:
        annotation = signature.parameters[name].annotation if name in signature.parameters else None
        return _scalar(name, SCALARS.get(annotation) if isinstance(annotation, type) else annotation, value)
    if name not in signature.parameters and not signature.takes_any:
        raise ValueError(
            f"{name!r} is declared as a Param but is not a parameter of {signature.name} and is not covered "
            "by **kwargs, so the supplied value cannot reach the constructor (accepted keyword args: "
            f"{', '.join(sorted(signature.parameters)) or 'none'}); fix the Param name or the constructor "
            "signature"
        )
    choices = getattr(param, "choices", None)
    if is_vector_type(getattr(param, "type", None)):
        value = _vector(name, param.type, value)
        choices = choices and [_vector(name, param.type, choice) for choice in choices]
    else:
        value = _scalar(name, declared_type(param), value)
    is_flag = isinstance(value, bool)
    if choices is not None and not any(c == value and isinstance(c, bool) == is_flag for c in choices):
        raise ValueError(f"{name}: {value!r} not in choices {list(choices)}")
    return value


def _fits(kind: str, value: Any) -> bool:
    return isinstance(value, _ACCEPTED[kind]) and isinstance(value, bool) == (kind == "bool")


def _scalar(name: str, kind: Any, value: Any) -> Any:
    if not isinstance(kind, str) or kind not in _ACCEPTED:
        return value
    if not _fits(kind, value):
        raise ValueError(f"{name}: expected {kind}, got {type(value).__name__}")
    if kind == "float":
        if not math.isfinite(value):
            raise ValueError(f"{name}: expected a finite float, got {float(value)!r}")
        return float(value)
    if kind == "int" and isinstance(value, float):
        if not value.is_integer():
            raise ValueError(f"{name}: expected int, got non-integral {value!r}")
        return int(value)
    return value


def _vector(name: str, kind: Any, value: Any) -> tuple[float, ...]:
    is_sequence = isinstance(value, (list, tuple))
    if not is_sequence or len(value) != kind.dim:
        found = f"length {len(value)}" if is_sequence else type(value).__name__
        raise ValueError(f"{name}: expected a {kind.dim}-vector, got {found}")
    for element in value:
        fault = "a number" if not _fits("float", element) else None if math.isfinite(element) else "finite"
        if fault:
            raise ValueError(f"{name}: vector element is not {fault}: {element!r}")
    norm = math.hypot(*value)
    if getattr(kind, "unit", False) and abs(norm - 1) > _NORM_TOLERANCE:
        raise ValueError(f"{name}: expected a unit-norm vector, got norm {norm:.6f}")
    return tuple(map(float, value))
