"""Convert what a policy returns, or what a trace stores, to an action of the space."""

from collections.abc import Callable, Mapping
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.spaces.model import Kind, bounds, kind
from anarres_adapters.spaces.tensors import to_numpy

Fit = Callable[[Any], Any]


class SpaceMismatch(AnarresError):
    """A policy and a space do not agree."""


class NonFinite(SpaceMismatch):
    """An action holds a NaN."""


def fitter(space: Any) -> Fit:
    """A function that casts an action to the space. A Box's is clipped, as trainers do; no other is."""
    build = _FITS.get(kind(space))
    return build(space) if build else lambda action: action


def from_json(space: Any, plain: Any) -> Any:
    """A JSON value as the space's own kind of action. Raises ValueError if it has none such."""
    import numpy as np

    match kind(space):
        case "Discrete":
            if not space.start <= plain < space.start + space.n:
                raise ValueError(plain)
            return np.dtype(space.dtype or np.int64).type(plain)
        case "Box" | "MultiDiscrete" | "MultiBinary":
            array = np.reshape(plain, space.shape)
            return np.asarray(np.clip(array, *bounds(space)), dtype=space.dtype)
        case "Dict":
            return {key: from_json(part, plain[str(key)]) for key, part in space.spaces.items()}
        case "Tuple":
            return tuple(from_json(*pair) for pair in zip(space.spaces, plain, strict=True))
        case "OneOf":
            return np.int64(plain[0]), from_json(space.spaces[plain[0]], plain[1])
        case "Sequence" if not getattr(space, "stack", False):
            return tuple(from_json(space.feature_space, item) for item in plain)
        case "Text":
            return str(plain)
    raise ValueError(plain)


def _mismatch(action: Any, space: Any, cause: str) -> SpaceMismatch:
    import reprlib

    return SpaceMismatch(f"the action {reprlib.repr(action)} {cause}; the action space is {space}")


def _numbers(action: Any, space: Any, shape: tuple[int, ...]) -> Any:
    import numpy as np

    try:
        array = to_numpy(action)
    except (TypeError, ValueError):
        raise _mismatch(action, space, "is not an array of numbers") from None
    if array.dtype.kind not in "biuf":
        raise _mismatch(action, space, "is not a number or an array of numbers")
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise NonFinite("the policy's action holds a NaN")
    if array.shape == shape:
        return array
    if array.size == 1 and shape == (1,) * len(shape):
        return array.reshape(shape)
    raise _mismatch(action, space, f"has the shape {array.shape}, not {shape}")


def _box(space: Any) -> Fit:
    import numpy as np

    shape, low, high, dtype = tuple(space.shape), space.low, space.high, space.dtype
    if np.dtype(dtype).kind == "f":
        return lambda action: _numbers(action, space, shape).clip(low, high).astype(dtype)

    def fit(action: Any) -> Any:
        # A trainer hands fractions on as they are, and the environment may round them its own way.
        clipped = _numbers(action, space, shape).clip(low, high)
        return clipped.astype(dtype) if (clipped % 1 == 0).all() else clipped

    return fit


def _discrete(space: Any) -> Fit:
    first = int(getattr(space, "start", 0))
    allowed = range(first, first + int(space.n))

    def fit(action: Any) -> int:
        number = action if type(action) is int else _numbers(action, space, ()).item()
        if not (float(number).is_integer() and int(number) in allowed):
            raise _mismatch(number, space, f"is not a whole number from {allowed[0]} to {allowed[-1]}")
        return int(number)

    return fit


def _counts(space: Any) -> Fit:
    def fit(action: Any) -> Any:
        given = _numbers(action, space, tuple(space.shape))
        cast = given.astype(space.dtype)
        if (cast != given).any() or not space.contains(cast):
            raise _mismatch(action, space, "is out of range")
        return cast

    return fit


def _dict(space: Any) -> Fit:
    parts = {key: fitter(part) for key, part in space.spaces.items()}

    def fit(action: Any) -> dict[str, Any]:
        if not isinstance(action, Mapping) or action.keys() != parts.keys():
            raise _mismatch(action, space, f"is not a dict with the keys {', '.join(parts)}")
        return {key: part(action[key]) for key, part in parts.items()}

    return fit


def _tuple(space: Any) -> Fit:
    parts = [fitter(part) for part in space.spaces]

    def fit(action: Any) -> tuple[Any, ...]:
        if not hasattr(action, "__len__") or len(action) != len(parts):
            raise _mismatch(action, space, f"is not a tuple of {len(parts)}")
        return tuple(part(item) for part, item in zip(parts, action, strict=True))

    return fit


def _text(space: Any) -> Fit:
    def fit(action: Any) -> Any:
        if not space.contains(action):
            raise _mismatch(action, space, "is not text of the allowed length and characters")
        return action

    return fit


_FITS: dict[Kind | None, Callable[[Any], Fit]] = {
    "Box": _box,
    "Discrete": _discrete,
    "MultiDiscrete": _counts,
    "MultiBinary": _counts,
    "Dict": _dict,
    "Tuple": _tuple,
    "Text": _text,
}
