"""The model of a space: its kind, its bounds, and its facts as a lock file holds them.

The facts are a flat object with a `kind`. Its arrays (`low`, `high`, `nvec`, `start`) are flattened and
packed: one value if all are equal, else a list in which `{"count": N, "value": V}` is a run.
"""

import dis
import functools
import inspect
import math
from collections.abc import Callable, Container, Iterable
from itertools import groupby
from typing import Any, Literal, cast

from anarres_adapters.common.introspection import attributes

Kind = Literal[
    "Box", "Discrete", "MultiBinary", "MultiDiscrete", "Text", "Dict", "Tuple", "Sequence", "Graph", "OneOf"
]
SpaceFacts = dict[str, Any]
Stable = Callable[[Any], Any]
"""Turns any value into JSON that is the same on every machine."""

KINDS: dict[Kind, str] = {
    "Box": "box",
    "Discrete": "discrete",
    "MultiBinary": "multi_binary",
    "MultiDiscrete": "multi_discrete",
    "Text": "text",
    "Dict": "dict",
    "Tuple": "tuple",
    "Sequence": "sequence",
    "Graph": "graph",
    "OneOf": "one_of",
}
"""Gymnasium's name for each kind, and the one in envelopes and lock files."""

_SHORTEST_RUN = 5
_BOUNDS_KINDS = ("unbounded", "uniform", "elementwise", "typed_uniform", "typed_elementwise")


def kind(space: object) -> Kind | None:
    """The standard kind that `space` is or derives from, by name: a format may have its own `Box`."""
    return next((base.__name__ for base in type(space).__mro__ if base.__name__ in KINDS), None)


def library_class(space: object) -> type | None:
    """The class of Gymnasium (or Gym) that `space` is an instance of, found without importing either."""
    for ancestor in type(space).__mro__:
        if ancestor.__name__ in KINDS and ancestor.__module__.startswith(("gymnasium.spaces", "gym.spaces")):
            return ancestor
    return None


def rlmesh_spec(space: Any) -> dict[str, Any] | None:
    """The spec that one of RLMesh's own spaces holds; None for any other."""
    is_rlmesh = any(ancestor.__module__.startswith("rlmesh.spaces") for ancestor in type(space).__mro__)
    return dict(space.spec._to_dict()) if is_rlmesh else None


def bounds(space: Any) -> tuple[Any, Any]:
    """The least and greatest value of each element of a Box, MultiDiscrete or MultiBinary."""
    import numpy as np

    if kind(space) == "Box":
        return space.low, space.high
    if kind(space) == "MultiBinary":
        return np.zeros(space.shape, space.dtype), np.ones(space.shape, space.dtype)
    low = getattr(space, "start", np.zeros_like(space.nvec))  # `start` came with Gymnasium 0.29
    return low, low + space.nvec - 1


def is_vector(env: object) -> bool:
    # Not hasattr: older wrappers forward any attribute, with a warning.
    name = "single_observation_space"
    return name in getattr(env, "__dict__", ()) or getattr(type(env), name, None) is not None


def space_facts(space: Any, stable: Stable) -> SpaceFacts:
    """All that defines a space, as strict JSON that is the same in every version of Gymnasium."""
    if spec := rlmesh_spec(space):
        return facts_from_spec(spec)
    base, name = library_class(space), type(space).__name__
    if base is None:  # traces show what its methods do
        return {"kind": "custom", "class": name, "attributes": stable(_data(space, ["_np_random"]))}
    base_kind = cast(Kind, base.__name__)
    facts = {"kind": KINDS[base_kind], **_standard_facts(space, base_kind, stable)}
    if type(space) is not base:
        facts["class"] = name
        if own := stable(_data(space, _set_by(base))):
            facts["attributes"] = own
    return facts


def _standard_facts(space: Any, base: Kind, stable: Stable) -> SpaceFacts:
    match base:
        case "Box":
            return {**_layout(space), "low": _pack_array(space.low), "high": _pack_array(space.high)}
        case "Discrete":
            return {"dtype": str(space.dtype), "n": int(space.n), "start": int(space.start)}
        case "MultiBinary":
            return _layout(space)
        case "MultiDiscrete":
            start = getattr(space, "start", 0)
            return {**_layout(space), "nvec": _pack_array(space.nvec), "start": _pack_array(start)}
        case "Text":  # sorted, because the order of a charset given as a set differs from run to run
            lengths = {"min_length": int(space.min_length), "max_length": int(space.max_length)}
            return {**lengths, "charset": "".join(sorted(space.character_set))}
        case "Dict":
            names = [name for key in space.spaces for name in stable({key: None})]
            spaces = {
                name: space_facts(it, stable) for name, it in zip(names, space.spaces.values(), strict=True)
            }
            return {"order": list(spaces), "spaces": spaces}
        case "Tuple" | "OneOf":
            return {"spaces": [space_facts(child, stable) for child in space.spaces]}
        case "Sequence":
            items = space_facts(space.feature_space, stable)
            return {"stack": bool(getattr(space, "stack", False)), "spaces": {"items": items}}
        case "Graph":
            parts = {"nodes": space.node_space, "edges": space.edge_space}
            return {"spaces": {name: space_facts(it, stable) for name, it in parts.items() if it is not None}}


def facts_from_spec(spec: dict[str, Any]) -> SpaceFacts:
    """As many facts as an envelope's space gives. Fields that we do not know are kept."""
    facts = {**spec, **spec["details"]}
    del facts["details"]
    name = facts["kind"]
    if name == "box":
        if facts.get("bounds_kind") in _BOUNDS_KINDS:  # the bounds themselves say as much
            del facts["bounds_kind"]
        for edge, infinity in (("low", -math.inf), ("high", math.inf)):
            facts[edge] = _pack(infinity if bound is None else bound for bound in _flat(facts.get(edge)))
    elif name == "multi_discrete":
        facts["nvec"] = _pack(_flat(facts["nvec"]))
    elif name == "multi_binary":
        if facts["shape"] in ([facts.get("size")], facts.get("dims")):
            facts = {key: value for key, value in facts.items() if key not in ("size", "dims")}
    elif name == "dict":
        facts["spaces"] = {key: facts_from_spec(child) for key, child in facts["spaces"].items()}
    elif name == "tuple":
        facts["spaces"] = [facts_from_spec(child) for child in facts["spaces"]]
    return facts


def _flat(nested: Any) -> list[Any]:
    return [leaf for item in nested for leaf in _flat(item)] if isinstance(nested, list) else [nested]


def _pack(values: Iterable[Any], encode: Callable[[Any], Any] = lambda value: value) -> Any:
    runs = [(encode(value), sum(1 for _ in run)) for value, run in groupby(values)]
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


def _layout(space: Any) -> SpaceFacts:
    return {"shape": [int(size) for size in space.shape], "dtype": str(space.dtype)}


def _data(space: Any, skipped: Container[str]) -> dict[str, Any]:
    return {
        name.lstrip("_"): value
        for name, value in attributes(space).items()
        if name not in skipped and value is not None and not callable(value)
    }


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
