"""Telling an edited number from one that another CPU or NumPy version rounded differently."""

import math
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from anarres_adapters.envelope.digests import is_round, to_float32

# Relative tolerances. A float32 gets 4 to 8 units in the last place, the error of NumPy's vectorised
# functions. A float64 has digits to spare for the errors that sums and chains of functions gather.
_FLOAT32 = 2.0**-21
_FLOAT64 = 1e-13
_SKETCH_MARGIN = 1.5


class Precision(NamedTuple):
    """What the array around a number says about its rounding errors."""

    is_float32: bool = False
    scale: float = 0.0
    """The size of the array's values, up to 1. Where they cancel, as in `1 - cos(x)`, their error stays."""

    def among(self, values: Iterable[Any]) -> "Precision":
        sizes = (abs(value) for value in values if type(value) is float)
        return self._replace(scale=max(self.scale, min(1.0, max(sizes, default=0.0))))


def precision_of(old: dict[str, Any], new: dict[str, Any]) -> Precision:
    """Of the numbers in two arrays or spaces, by their `dtype`."""
    return Precision(all(str(side.get("dtype")).endswith("float32") for side in (old, new)))


def is_close(old: float, new: float, precision: Precision) -> bool:
    if old == new or (is_round(old) and is_round(new)):
        return old == new
    if not precision.is_float32 and old.is_integer() and new.is_integer() and abs(old) < 2**53:
        return False
    # A float32 that was stored without its dtype, or cast to float64, still shows in its bits.
    is_float32 = precision.is_float32 or (_fits_float32(old) and _fits_float32(new))
    tolerance = _FLOAT32 if is_float32 else _FLOAT64
    return math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance * precision.scale)


def _fits_float32(number: float) -> bool:
    """Writing an envelope can move a number by one unit in the last place of a float64."""
    return abs(to_float32(number) - number) <= 2 * math.ulp(number)


def sketches_agree(old: dict[str, Any], new: dict[str, Any]) -> bool:
    """See `anarres_adapters.envelope.digests`. The errors of n terms add up to √n times one term's."""
    tolerance = _FLOAT32 if old.get("precision") == new.get("precision") == "float32" else _FLOAT64
    try:
        pairs = list(zip(old["sums"].split(), new["sums"].split(), strict=True))
        limit = _SKETCH_MARGIN * tolerance * math.sqrt(math.ceil(new["count"] / len(pairs)))
        return (
            old["count"] == new["count"]
            and math.isclose(old["scale"], new["scale"], rel_tol=tolerance)
            and all(abs(float(was) - float(now)) <= limit for was, now in pairs)
        )
    except (AttributeError, LookupError, TypeError, ValueError, ArithmeticError):  # absent, or damaged
        return False


def aligned_runs(old: Any, new: Any) -> list[tuple[int, Any, Any]] | None:
    """Two packed arrays as runs of `(count, old value, new value)`; None if their sizes differ.

    See `anarres_adapters.spaces.model`. An image's bounds are never unpacked.
    """
    size = max(1, *(sum(count for count, _ in _runs(side, 0)) for side in (old, new)))
    olds, news = list(_runs(old, size))[::-1], list(_runs(new, size))[::-1]
    aligned = []
    while olds and news:
        (old_count, was), (new_count, now) = olds.pop(), news.pop()
        count = min(old_count, new_count)
        aligned.append((count, was, now))
        olds += [(old_count - count, was)] * (old_count > count)
        news += [(new_count - count, now)] * (new_count > count)
    return None if olds or news else aligned


def _runs(packed: Any, size: int) -> Iterator[tuple[int, Any]]:
    for item in packed if isinstance(packed, list) else [{"count": size, "value": packed}]:
        match item:
            case {"count": int(count), "value": value}:
                yield count, value
            case _:
                yield 1, item
