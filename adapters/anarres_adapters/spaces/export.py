"""An environment's spaces: as the envelope holds them, and whole, as the lock file does.

A whole space is a flat object with a `kind`. Its arrays (`low`, `high`, `nvec`, `start`) are flattened and
packed: one value if all are equal, else a list in which `{"count": N, "value": V}` stands for a run.
"""

import contextlib
import dis
import functools
import inspect
import math
from collections.abc import Callable, Container, Iterable, Iterator
from itertools import groupby
from typing import Any

from anarres_adapters.envelope.values import attributes, stable, stable_key
from anarres_adapters.spaces.space_spec import KINDS, is_rlmesh_space, library_class, space_spec

Whole = dict[str, Any]

_SHORTEST_RUN = 5
_BOUNDS_KINDS = ("unbounded", "uniform", "elementwise", "typed_uniform", "typed_elementwise")


def badge(error: BaseException) -> dict[str, str]:
    """What stands in for an `env_spec` that could not be gathered."""
    return {"error": str(error), "error_type": type(error).__name__}


@contextlib.contextmanager
def closing(env: Any) -> Iterator[Any]:
    """It may have no `close`, or one that fails: what was gathered stands."""
    try:
        yield env
    finally:
        with contextlib.suppress(Exception):
            env.close()


def is_vector(env: object) -> bool:
    # Not hasattr: older wrappers forward any attribute, with a warning.
    name = "single_observation_space"
    return name in getattr(env, "__dict__", ()) or getattr(type(env), name, None) is not None


def env_spec(env: Any) -> dict[str, Any]:
    """The envelope's `env_spec` for a built environment, or its badge."""
    try:
        prefix = "single_" if is_vector(env) else ""
        spec: dict[str, Any] = {
            name: space_spec(getattr(env, prefix + name)) for name in ("observation_space", "action_space")
        }
        if prefix:
            spec["num_envs"] = int(env.num_envs)
    except Exception as error:
        return badge(error)
    return spec


def whole_space(space: Any) -> Whole:
    """All that defines a space, as strict JSON that is the same in every version of Gymnasium."""
    if is_rlmesh_space(space):
        return whole_from_spec(space_spec(space))
    base = library_class(space)
    if base is None:
        return _custom(space)
    whole = {"kind": KINDS[base.__name__], **_FACTS[base.__name__](space)}
    if type(space) is not base:
        whole["class"] = type(space).__name__
        if own := _data(space, _set_by(base)):
            whole["attributes"] = own
    return whole


def whole_from_spec(spec: dict[str, Any]) -> Whole:
    """As much of the whole form as an envelope's space gives. Fields that we do not know are kept."""
    whole = {**spec, **spec["details"]}
    del whole["details"]
    kind = whole["kind"]
    if kind == "box":
        if whole.get("bounds_kind") in _BOUNDS_KINDS:  # the bounds themselves say as much
            del whole["bounds_kind"]
        for edge, infinity in (("low", -math.inf), ("high", math.inf)):
            whole[edge] = _pack(infinity if bound is None else bound for bound in _flat(whole.get(edge)))
    elif kind == "multi_discrete":
        whole["nvec"] = _pack(_flat(whole["nvec"]))
    elif kind == "multi_binary":
        if whole["shape"] in ([whole.get("size")], whole.get("dims")):
            whole = {key: value for key, value in whole.items() if key not in ("size", "dims")}
    elif kind == "dict":
        whole["spaces"] = {key: whole_from_spec(child) for key, child in whole["spaces"].items()}
    elif kind == "tuple":
        whole["spaces"] = [whole_from_spec(child) for child in whole["spaces"]]
    return whole


def _flat(nested: Any) -> list[Any]:
    return [leaf for item in nested for leaf in _flat(item)] if isinstance(nested, list) else [nested]


def _pack(values: Iterable[Any], spell: Callable[[Any], Any] = lambda value: value) -> Any:
    runs = [(spell(value), sum(1 for _ in run)) for value, run in groupby(values)]
    packed: list[Any] = []
    for value, count in runs:
        strict = str(value) if isinstance(value, float) and not math.isfinite(value) else value
        if len(runs) == 1:
            return strict
        packed += [{"count": count, "value": strict}] if count >= _SHORTEST_RUN else [strict] * count
    return packed


def _pack_array(array: Any) -> Any:
    import numpy as np

    flat = np.asarray(array).ravel()
    if flat.size and (flat == flat[0]).all():
        flat = flat[:1]
    if flat.dtype.kind != "f":
        return _pack(flat.tolist())
    # The shortest decimal that names the value in its own dtype: 4.8, not 4.800000190734863.
    return _pack(flat, lambda value: float(np.format_float_scientific(value, unique=True)) + 0.0)


def _layout(space: Any) -> Whole:
    return {"shape": [int(size) for size in space.shape], "dtype": str(space.dtype)}


def _dict(space: Any) -> Whole:
    spaces = {stable_key(key): whole_space(child) for key, child in space.spaces.items()}
    return {"order": list(spaces), "spaces": spaces}


def _custom(space: Any) -> Whole:
    """A space of somebody's own class is what its attributes say; what its functions do, traces show."""
    return {"kind": "custom", "class": type(space).__name__, "attributes": _data(space, ["_np_random"])}


def _data(space: Any, skipped: Container[str]) -> Any:
    facts = {
        name.lstrip("_"): value
        for name, value in attributes(space).items()
        if name not in skipped and value is not None and not callable(value)
    }
    return stable(facts)


@functools.cache
def _set_by(base: type) -> set[str]:
    """The attributes that a standard space sets itself. They vary by version, so its code is asked."""
    return {
        instruction.argval
        for ancestor in base.__mro__
        for method in filter(inspect.isfunction, vars(ancestor).values())
        for instruction in dis.get_instructions(method)
        if instruction.opname == "STORE_ATTR"
    }


_FACTS: dict[str, Callable[[Any], Whole]] = {
    "Box": lambda space: {**_layout(space), "low": _pack_array(space.low), "high": _pack_array(space.high)},
    "Discrete": lambda space: {"dtype": str(space.dtype), "n": int(space.n), "start": int(space.start)},
    "MultiBinary": _layout,
    "MultiDiscrete": lambda space: {
        **_layout(space),
        "nvec": _pack_array(space.nvec),
        "start": _pack_array(getattr(space, "start", 0)),
    },
    # Sorted, because the order of a charset given as a set differs from run to run.
    "Text": lambda space: {
        "min_length": int(space.min_length),
        "max_length": int(space.max_length),
        "charset": "".join(sorted(space.character_set)),
    },
    "Dict": _dict,
    "Tuple": lambda space: {"spaces": [whole_space(child) for child in space.spaces]},
    "OneOf": lambda space: {"spaces": [whole_space(child) for child in space.spaces]},
    "Sequence": lambda space: {
        "stack": bool(getattr(space, "stack", False)),
        "spaces": {"items": whole_space(space.feature_space)},
    },
    "Graph": lambda space: {
        "spaces": {
            name: whole_space(part)
            for name, part in (("nodes", space.node_space), ("edges", space.edge_space))
            if part is not None
        }
    },
}
