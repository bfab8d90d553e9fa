"""The space that a schema stands for, in the envelope's form, where one says the same as the schema."""

from typing import Any

from anarres_adapters.formats.openenv.schemas import WORDING, Schema, only, whole_bounds

Spec = dict[str, Any]

_INT64 = (-(2**63), 2**63 - 1)
_BOUNDS = ("minimum", "maximum")
_UNDERSTOOD = {
    "boolean": (),
    "integer": (*_BOUNDS, "exclusiveMinimum", "exclusiveMaximum", "enum"),
    "number": _BOUNDS,
    "string": ("enum",),
    "array": ("items", "prefixItems", "minItems", "maxItems"),
    "object": ("properties", "required", "additionalProperties"),
}
_NOT_OBSERVED = ("reward", "done", "metadata")
_MOST_PARTS = 1000


class _Unfaithful(Exception):
    """No space holds exactly the values of this schema."""


def action_space(schema: Schema) -> Spec | None:
    """Over the required fields, so that each of its points is an action and a new option changes nothing."""
    return _space_of(schema, only(schema, schema).get("required", ()))


def observation_space(schema: Schema) -> Spec | None:
    fields = only(schema, schema).get("properties", ())
    return _space_of(schema, [name for name in fields if name not in _NOT_OBSERVED])


def _space_of(schema: Schema, names: Any) -> Spec | None:
    try:
        return _Mapping(schema).fields(only(schema, schema), names)
    except (_Unfaithful, RecursionError):
        return None


def _spec(kind: str, dtype: str, details: dict[str, Any], shape: tuple[int, ...] = ()) -> Spec:
    return {"kind": kind, "shape": list(shape), "dtype": dtype, "details": details}


def _discrete(count: int, start: int = 0) -> Spec:
    return _spec("discrete", "int64", {"n": count, "start": start})


class _Mapping:
    def __init__(self, root: Schema) -> None:
        self._root, self._parts = root, 0

    def fields(self, node: Schema, names: Any) -> Spec:
        if not names:
            raise _Unfaithful
        spaces = {name: self._space(node.get("properties", {}).get(name)) for name in sorted(names)}
        return _spec("dict", "float32", {"spaces": spaces})

    def _plain(self, node: Any) -> Schema:
        found, self._parts = only(node, self._root), self._parts + 1
        understood = _UNDERSTOOD.get(found.get("type", ""))
        if understood is None or self._parts > _MOST_PARTS:  # a recursive schema has no end of parts
            raise _Unfaithful
        if found.keys() - {"type", "default", *WORDING, *understood}:
            raise _Unfaithful
        return found

    def _space(self, schema: Any) -> Spec:
        node = self._plain(schema)
        match node:
            case {"type": "boolean"}:
                return _discrete(2)
            case {"type": "integer", "enum": values} if len(set(values)) == max(values) - min(values) + 1:
                return _discrete(len(set(values)), min(values))
            case {"enum": values}:
                return _discrete(len(values))
            case {"type": "object", "properties": fields}:
                return self.fields(node, fields)
            case {"prefixItems": parts} if node.get("minItems") == node.get("maxItems") == len(parts):
                return _spec("tuple", "float32", {"spaces": [self._space(part) for part in parts]})
        if node["type"] == "integer":
            low, high = whole_bounds(node)
            if low is not None and high is not None and 0 <= high - low < _INT64[1]:
                return _discrete(high - low + 1, low)
        return self._box(node, ())

    def _box(self, node: Schema, shape: tuple[int, ...]) -> Spec:
        match node:
            case {"type": "array", "items": items, "minItems": size} if size == node.get("maxItems") and size:
                return self._box(self._plain(items), (*shape, size))
            case {"type": "integer"} if "enum" not in node:
                low, high = whole_bounds(node)
                edges = {
                    "low": [_INT64[0] if low is None else low],
                    "high": [_INT64[1] if high is None else high],
                }
                return _spec("box", "int64", {"bounds_kind": "typed_uniform", **edges}, shape or (1,))
            case {"type": "number"}:
                lowest, highest = (float(node[key]) if key in node else None for key in _BOUNDS)
                bounded = {"bounds_kind": "uniform", "low": lowest, "high": highest}
                details = {"bounds_kind": "unbounded"} if lowest is highest is None else bounded
                return _spec("box", "float64", details, shape or (1,))
        raise _Unfaithful
