"""Reading JSON Schemas by what they mean, however they are spelled."""

import math
from typing import Any, NamedTuple

Schema = dict[str, Any]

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


class Contract(NamedTuple):
    schemas: dict[str, Schema]
    """`action`, `observation`, `state` and, if it differs, `reset_observation`."""
    tools: dict[str, dict[str, Any]]
    """By name, each one's `description` and `input_schema`. They are a tool environment's real actions."""
    first: dict[str, Any]
    """The observation of a reset."""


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
