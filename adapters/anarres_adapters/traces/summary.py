"""One short token for any value that an environment returns.

| token | stands for |
| --- | --- |
| `3`, `3,0,1` | an integer, or a few |
| `0.25` | a real number, to six digits |
| `~1.23456` | several real numbers: the sum of their `asinh`, each weighted by its position |
| `#k3Zq` | a checksum of anything exact: many integers, text, the shape of a nested value |
| `~1.23456#k3Zq` | a value that holds both kinds |

`asinh` makes one tolerance absolute for small values and relative for large ones. The weights make a swap of
two elements show. Tokens are stored in users' lock files: what a value's token is must never change.
"""

import math
import zlib
from binascii import b2a_base64
from collections.abc import Mapping
from enum import Enum
from functools import lru_cache
from operator import mul
from typing import Any

from anarres_adapters.spaces.sampling import stream

_SPELLED_OUT = 4  # integers
_SMALL_ARRAY = 48  # elements; below this, NumPy's cost by the call outweighs its speed
_PERIOD = 4093  # of the weights; a prime, so that no image's rows line up with it
_STEP_PERIOD = 211
_DEEPEST = 24
_MOST_KEYS = 16


def observed(observation: Any) -> dict[str, str]:
    """The tokens for an observation by signal: one for each key, so that a finding can name it."""
    if isinstance(observation, dict):
        return {name: summary(part) for name, part in by_signal(observation).items()}
    return {"observation": summary(observation)}


def by_signal(observation: Any) -> dict[str, Any]:
    if isinstance(observation, dict) and 0 < len(observation) <= _MOST_KEYS:
        return {f"observation.{_name(key)}": part for key, part in observation.items()}
    return {"observation": observation}


def summary(value: Any) -> str:
    if type(value) is int:
        return str(value)
    if is_numpy(value.__class__) and 0 < value.size <= _SMALL_ARRAY:
        plain = (value.__array__().ravel() if value.ndim > 1 else value).tolist()
        if value.ndim and value.dtype.kind == "f" and math.isfinite(total := _weighted(plain)):
            return sum_token(total)
        if not value.ndim or len(plain) <= _SPELLED_OUT:
            value = plain
    if isinstance(value, float):
        return number(value)
    if isinstance(value, int):
        return str(int(value))
    if isinstance(value, (list, tuple)) and 0 < len(value) <= _SPELLED_OUT:
        items = [item.tolist() if is_numpy(item.__class__) and not item.ndim else item for item in value]
        if all(isinstance(item, int) for item in items):
            return ",".join([str(int(item)) for item in items])
    digest = _Digest()
    digest.add(value, 0)
    return digest.token()


@lru_cache(maxsize=256)  # most environments pay the same few rewards
def number(value: float) -> str:
    return repr(float(f"{value:.6g}") + 0.0)  # adding zero drops the sign of -0.0


@lru_cache
def is_numpy(kind: Any) -> bool:
    """Whether it is a type of NumPy array or scalar, told without importing NumPy."""
    return hasattr(kind, "__array_interface__") and hasattr(kind, "ravel")


def _name(key: Any) -> str:
    return str(key.value if isinstance(key, Enum) else key)


def sum_token(total: float) -> str:
    return f"~{round(total, 5) + 0.0:.5f}".rstrip("0").rstrip(".")


def exact_token(checksum: int) -> str:
    return "#" + b2a_base64(checksum.to_bytes(4, "big")).decode()[:4]


def weight(step: int) -> float:
    """Positive, so that a shift at every step adds up."""
    return abs(_weights(_STEP_PERIOD)[step % _STEP_PERIOD])


def _weighted(reals: list[float]) -> float:
    weights = _weights(_SMALL_ARRAY if len(reals) <= _SMALL_ARRAY else _PERIOD)
    total: float = sum(map(mul, map(math.asinh, reals), weights * (1 + len(reals) // _PERIOD)))
    return total


@lru_cache
def _weights(count: int) -> tuple[float, ...]:
    """Between 0.5 and 1.5 in size and alternating in sign, so that every element counts about alike."""
    draw = stream("weights")
    return tuple((0.5 + draw()) * (-1) ** index for index in range(count))


@lru_cache
def _weight_array(count: int) -> Any:
    import numpy as np

    return np.resize(_weights(min(count, _PERIOD)), count)


class _Digest:
    """Gathers a nested value's real numbers for a weighted sum, and all the rest into a checksum."""

    def __init__(self) -> None:
        self.reals: list[float] = []
        self.arrays: list[Any] = []
        self.checksum: int | None = None

    def token(self) -> str:
        token = ""
        if self.reals or self.arrays:
            count = len(self.reals) + sum(array.size for array in self.arrays)
            # Rounding errors add up as the root of their number.
            token = sum_token(self._total(count) / max(1.0, math.sqrt(count) / 16))
        if self.checksum is not None or not token:
            token += exact_token(self.checksum or 0)
        return token

    def _total(self, count: int) -> float:
        if not self.arrays:
            return _weighted(self.reals)
        import numpy as np

        return float((np.arcsinh(np.concatenate([*self.arrays, self.reals])) * _weight_array(count)).sum())

    def exact(self, content: str | bytes) -> None:
        data = content.encode("utf-8", "surrogatepass") if isinstance(content, str) else content
        self.checksum = zlib.crc32(b"\0", zlib.crc32(data, self.checksum or 0))

    def add(self, value: Any, depth: int) -> None:
        if isinstance(value, Enum):
            value = value.value
        if isinstance(value, float):
            self._add_real(value)
        elif isinstance(value, complex):
            self.add([value.real, value.imag], depth)
        elif isinstance(value, int):
            self.exact(str(int(value)))
        elif isinstance(value, (str, bytes)):
            self.exact(value)
        elif hasattr(value, "__array__"):
            self._add_array(value, depth)
        elif depth < _DEEPEST:
            self._add_parts(value, depth + 1)

    def _add_real(self, value: float) -> None:
        if not math.isfinite(value):
            self.exact(f"{value} at {len(self.reals)}")
        self.reals.append(float(value) if math.isfinite(value) else 0.0)

    def _add_parts(self, value: Any, depth: int) -> None:
        if hasattr(value, "__dataclass_fields__"):
            value = {name: getattr(value, name) for name in value.__dataclass_fields__}
        if isinstance(value, Mapping):
            for key in sorted(value, key=_name):
                self.exact(_name(key))
                self.add(value[key], depth)
        elif isinstance(value, (set, frozenset)):
            self.exact(" ".join(sorted(map(summary, value))))
        elif isinstance(value, (list, tuple)):
            self.exact(f"[{len(value)}")
            for item in value:
                self.add(item, depth)
        else:
            self.exact(type(value).__name__)  # its repr may hold an address

    def _add_array(self, value: Any, depth: int) -> None:
        import numpy as np

        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        if array.dtype.kind == "c":
            array = np.stack([array.real, array.imag])
        if array.ndim == 0 and array.dtype.kind == "f":
            self._add_real(float(array))
        elif array.ndim == 0 or array.dtype.kind not in "biuf":
            self.add(array.tolist(), depth + 1)
        elif array.dtype.kind == "f":
            flat = array.astype(np.float64).ravel()
            if not (finite := np.isfinite(flat)).all():
                self.exact(f"{np.flatnonzero(~finite).tolist()} {flat[~finite].tolist()}")
            self.arrays.append(np.where(finite, flat, 0.0))
        else:
            # The width of an integer is a matter for the space, and differs between platforms.
            self.exact(str(array.shape))
            self.exact(array.astype("u1" if array.dtype.itemsize == 1 else "<i8", copy=False).tobytes())
