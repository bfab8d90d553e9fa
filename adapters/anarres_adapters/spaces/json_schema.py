"""Reading a JSON Schema by its meaning, however it is spelled, and finding the space that equals it."""

import math
from typing import Any

Schema = dict[str, Any]
Spec = dict[str, Any]

WORDING = ("title", "description", "examples", "$comment", "deprecated")
_BOOKKEEPING = ("$defs", "definitions", "$schema", "$id", "discriminator")
_TYPES = {
    type(None): "null",
    bool: "boolean",
    int: "integer",
    float: "number",
    str: "string",
    list: "array",
    dict: "object",
}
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
_MOST_PARTS = 1000


def alternatives(node: Any, root: Schema, within: tuple[str, ...] = ()) -> list[Schema]:
    """The kinds of value that `node` allows, each with one `type` or none, and no reference at its top.

    `const` becomes `enum`. What stands beside a reference or a union goes into each of its members.
    """
    if not isinstance(node, dict):
        return [] if node is False else [{}]
    own = {key: value for key, value in node.items() if key not in _BOOKKEEPING}
    if (target := _referred(own.get("$ref"), root)) is not None:
        reference = own.pop("$ref")
        if reference in within:
            return []
        members, within = [target], (*within, reference)
    elif len(own.get("allOf", ())) == 1:
        members = own.pop("allOf")
    elif union := next((key for key in ("anyOf", "oneOf") if key in own), None):
        members = own.pop(union)
    else:
        return _by_type(own)
    found = [inner | own for member in members for inner in alternatives(member, root, within)]
    return _joined([typed for each in found for typed in _by_type(each)])


def only(node: Any, root: Schema) -> Schema:
    """The one kind of value that `node` allows; empty if there are several."""
    found = alternatives(node, root)
    return found[0] if len(found) == 1 else {}


def _referred(reference: Any, root: Schema) -> Any:
    """None for what is not in this document: nothing is ever fetched."""
    if not isinstance(reference, str) or not reference.startswith("#"):
        return None
    target: Any = root
    for part in reference.split("/")[1:]:
        target = target.get(part.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target


def _by_type(node: Schema) -> list[Schema]:
    if "const" in node:
        node = {key: value for key, value in node.items() if key != "const"} | {"enum": [node["const"]]}
    if "enum" in node and node.get("type") != "number":
        values: dict[str, list[Any]] = {}
        for value in node["enum"]:
            values.setdefault(_TYPES[type(value)], []).append(value)
        return [
            {"type": "null", **{key: node[key] for key in node.keys() - {"enum", "type"}}}
            if name == "null"
            else node | {"type": name, "enum": members}
            for name, members in values.items()
        ]
    if isinstance(node.get("type"), list):
        return [node | {"type": name} for name in node["type"]]
    return [node]


def _joined(found: list[Schema]) -> list[Schema]:
    """`Literal["a"] | Literal["b"]` is `Literal["a", "b"]`."""
    joined: list[Schema] = []
    for each in found:
        alike = (other for other in joined if "enum" in other and other["type"] == each.get("type"))
        if "enum" in each and (first := next(alike, None)) is not None:
            first["enum"] = first["enum"] + [value for value in each["enum"] if value not in first["enum"]]
        else:
            joined.append(dict(each))
    return joined


def whole_bounds(node: Schema) -> tuple[int | None, int | None]:
    """The least and greatest integer that a schema allows."""
    lows = [math.ceil(node["minimum"])] if "minimum" in node else []
    lows += [math.floor(node["exclusiveMinimum"]) + 1] if "exclusiveMinimum" in node else []
    highs = [math.floor(node["maximum"])] if "maximum" in node else []
    highs += [math.ceil(node["exclusiveMaximum"]) - 1] if "exclusiveMaximum" in node else []
    return max(lows, default=None), min(highs, default=None)


class _NoEqualSpace(Exception):
    """No space holds exactly the values of this schema."""


def space_of(schema: Schema, names: Any) -> Spec | None:
    """The `Dict` of these fields, in the envelope's form; None if no space has exactly their values."""
    try:
        return _Mapping(schema).fields(only(schema, schema), names)
    except (_NoEqualSpace, RecursionError):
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
            raise _NoEqualSpace
        spaces = {name: self._space(node.get("properties", {}).get(name)) for name in sorted(names)}
        return _spec("dict", "float32", {"spaces": spaces})

    def _plain(self, node: Any) -> Schema:
        found, self._parts = only(node, self._root), self._parts + 1
        understood = _UNDERSTOOD.get(found.get("type", ""))
        if understood is None or self._parts > _MOST_PARTS:  # a recursive schema has no end of parts
            raise _NoEqualSpace
        if found.keys() - {"type", "default", *WORDING, *understood}:
            raise _NoEqualSpace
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
        raise _NoEqualSpace
