"""Turning what a policy returns into an action of the space, or saying why it is none."""

from collections.abc import Callable, Mapping
from typing import Any

from anarres_adapters.policies.policy import Misfit, NonFinite
from anarres_adapters.spaces.sampling import kind
from anarres_adapters.spaces.tensors import to_numpy

Fit = Callable[[Any], Any]


def fitter(space: Any) -> Fit:
    """A function that casts an action to the space. A Box's is clipped, as trainers do; no other is."""
    build = _FITS.get(kind(space) or "")
    return build(space) if build else lambda action: action


def _refusal(action: Any, space: Any, cause: str) -> Misfit:
    import reprlib

    return Misfit(f"the action {reprlib.repr(action)} {cause}; the action space is {space}")


def _numbers(action: Any, space: Any, shape: tuple[int, ...]) -> Any:
    import numpy as np

    try:
        array = to_numpy(action)
    except (TypeError, ValueError):
        raise _refusal(action, space, "is not an array of numbers") from None
    if array.dtype.kind not in "biuf":
        raise _refusal(action, space, "is not a number or an array of numbers")
    if array.dtype.kind == "f" and np.isnan(array).any():
        raise NonFinite("the policy's action holds a NaN")
    if array.shape == shape:
        return array
    if array.size == 1 and shape == (1,) * len(shape):
        return array.reshape(shape)
    raise _refusal(action, space, f"has the shape {array.shape}, not {shape}")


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
            raise _refusal(number, space, f"is not a whole number from {allowed[0]} to {allowed[-1]}")
        return int(number)

    return fit


def _counts(space: Any) -> Fit:
    def fit(action: Any) -> Any:
        given = _numbers(action, space, tuple(space.shape))
        cast = given.astype(space.dtype)
        if (cast != given).any() or not space.contains(cast):
            raise _refusal(action, space, "is out of range")
        return cast

    return fit


def _dict(space: Any) -> Fit:
    parts = {key: fitter(part) for key, part in space.spaces.items()}

    def fit(action: Any) -> dict[str, Any]:
        if not isinstance(action, Mapping) or action.keys() != parts.keys():
            raise _refusal(action, space, f"is not a dict with the keys {', '.join(parts)}")
        return {key: part(action[key]) for key, part in parts.items()}

    return fit


def _tuple(space: Any) -> Fit:
    parts = [fitter(part) for part in space.spaces]

    def fit(action: Any) -> tuple[Any, ...]:
        if not hasattr(action, "__len__") or len(action) != len(parts):
            raise _refusal(action, space, f"is not a tuple of {len(parts)}")
        return tuple(part(item) for part, item in zip(parts, action, strict=True))

    return fit


def _text(space: Any) -> Fit:
    def fit(action: Any) -> Any:
        if not space.contains(action):
            raise _refusal(action, space, "is not text of the allowed length and characters")
        return action

    return fit


_FITS: dict[str, Callable[[Any], Fit]] = {
    "Box": _box,
    "Discrete": _discrete,
    "MultiDiscrete": _counts,
    "MultiBinary": _counts,
    "Dict": _dict,
    "Tuple": _tuple,
    "Text": _text,
}
