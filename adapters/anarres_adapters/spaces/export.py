"""Export a space in RLMesh's form, which an envelope holds: `{kind, shape, dtype, details}`.

Whatever the reference implementation refuses is refused here in the same words, since they go into the
envelope, which must match byte for byte.
"""

import contextlib
import math
import string
from collections.abc import Callable, Iterator
from typing import Any, cast

from anarres_adapters.spaces.model import KINDS, Kind, is_vector, library_class, rlmesh_spec

Spec = dict[str, Any]

_FLOATS = ("float16", "float32", "float64")
_DISCRETE_DTYPES = ("int32", "int64", "uint8")
_DEFAULT_CHARSET = frozenset(string.ascii_letters + string.digits)


def error_spec(error: BaseException) -> dict[str, str]:
    """Replaces an `env_spec` that could not be gathered."""
    return {"error": str(error), "error_type": type(error).__name__}


@contextlib.contextmanager
def closing(env: Any) -> Iterator[Any]:
    """Close an environment, which may have no `close` or one that fails."""
    try:
        yield env
    finally:
        with contextlib.suppress(Exception):
            env.close()


def env_spec(env: Any) -> dict[str, Any]:
    """The envelope's `env_spec` for a built environment, or the error."""
    try:
        prefix = "single_" if is_vector(env) else ""
        spec: dict[str, Any] = {
            name: space_spec(getattr(env, prefix + name)) for name in ("observation_space", "action_space")
        }
        if prefix:
            spec["num_envs"] = int(env.num_envs)
    except Exception as error:
        return error_spec(error)
    return spec


def space_spec(space: Any) -> Spec:
    if spec := rlmesh_spec(space):
        return spec
    name = cast(Kind, (library_class(space) or type(space)).__name__)
    if name not in _BUILDERS:
        raise TypeError(f"Unsupported space type: {name}")
    shape, dtype, details = _BUILDERS[name](space)
    return {"kind": KINDS[name], "shape": [int(size) for size in shape], "dtype": dtype, "details": details}


_Parts = tuple[Any, str, dict[str, Any]]


def _box(space: Any) -> _Parts:
    import numpy as np

    dtype = np.dtype(space.dtype)
    low, high = np.asarray(space.low).ravel(), np.asarray(space.high).ravel()
    uniform = low.size > 0 and bool((low == low[0]).all() and (high == high[0]).all())
    if uniform and dtype.kind not in "iu":
        if dtype.name not in (*_FLOATS, "bool"):
            raise ValueError(f'unsupported dtype "{dtype.name}"')
        _require_shape("Box", space.shape)
    if dtype.kind != "f":
        kept = slice(1 if uniform else None)
        bounds_kind = "typed_uniform" if uniform else "typed_elementwise"
        details = {"bounds_kind": bounds_kind, "low": low[kept].tolist(), "high": high[kept].tolist()}
    elif (low == -math.inf).all() and (high == math.inf).all():
        details = {"bounds_kind": "unbounded"}
    elif uniform:
        details = {"bounds_kind": "uniform", "low": _edge(low[:1])[0], "high": _edge(high[:1])[0]}
    else:
        details = {"bounds_kind": "elementwise", "low": _edge(low), "high": _edge(high)}
    return space.shape, dtype.name if dtype.kind != "f" or dtype.name in _FLOATS else "float32", details


def _edge(bounds: Any) -> list[float | None]:
    return [bound if math.isfinite(bound) else None for bound in bounds.astype(float).tolist()]


def _require_shape(name: str, shape: Any, path: str = "") -> None:
    if len(shape) == 0:
        raise ValueError(f"${path}: [{name}] shape must be set (rank >= 1)")
    for axis, size in enumerate(shape):
        if size <= 0:
            owner = "" if path else f"{name}."
            raise ValueError(f"${path}: [{name}] {owner}shape[{axis}] must be > 0")


def _discrete(space: Any) -> _Parts:
    dtype = str(getattr(space, "dtype", "int64"))
    if dtype not in _DISCRETE_DTYPES:
        raise ValueError(f"$: [Discrete] Discrete.dtype must be an integer type; got {dtype.capitalize()}")
    return (), dtype, {"n": int(space.n), "start": int(getattr(space, "start", 0))}


def _multi_binary(space: Any) -> _Parts:
    dims = [int(size) for size in space.shape]
    _require_shape("MultiBinary", dims)
    return dims, "uint8", {"size": dims[0]} if len(dims) == 1 else {"dims": dims}


def _multi_discrete(space: Any) -> _Parts:
    if space.nvec.ndim == 0:
        raise TypeError("'int' object is not an instance of 'Sequence'")
    if space.nvec.ndim > 2:
        raise TypeError("'list' object cannot be interpreted as an integer")
    _require_shape("MultiDiscrete", space.nvec.shape)
    return space.nvec.shape, "int64", {"nvec": space.nvec.tolist()}


def _text(space: Any) -> _Parts:
    if space.min_length <= 0:
        raise ValueError("$: [Text] min_length must be > 0")
    charset = "" if frozenset(space.characters) == _DEFAULT_CHARSET else space.characters
    lengths = {"min_length": int(space.min_length), "max_length": int(space.max_length)}
    return (), "uint8", {**lengths, "charset": charset}


def _dict(space: Any) -> _Parts:
    spaces = {str(key): space_spec(child) for key, child in space.spaces.items()}
    if "" in spaces:
        raise ValueError("$: [Dict] keys must be non-empty")
    _require_boxes({f".{key}": spaces[key] for key in sorted(spaces)})
    return (), "float32", {"spaces": spaces}


def _tuple(space: Any) -> _Parts:
    spaces = [space_spec(child) for child in space.spaces]
    _require_boxes({f"[{index}]": child for index, child in enumerate(spaces)})
    return (), "float32", {"spaces": spaces}


def _require_boxes(members: dict[str, Spec]) -> None:
    """Some shapes that a Box may have by itself are refused in a Dict or a Tuple."""
    for path, member in members.items():
        if member["kind"] == "box":
            _require_shape("Box", member["shape"], path)


_BUILDERS: dict[Kind, Callable[[Any], _Parts]] = {
    "Box": _box,
    "Discrete": _discrete,
    "MultiBinary": _multi_binary,
    "MultiDiscrete": _multi_discrete,
    "Text": _text,
    "Dict": _dict,
    "Tuple": _tuple,
}
