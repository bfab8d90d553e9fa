"""Values of a JSON Schema: seeded random ones, and the emptiest one."""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from anarres_adapters.spaces.json_schema import Schema, alternatives, whole_bounds

T = TypeVar("T")

_SPAN = 9  # of a number that lacks a bound; small ones are likelier to mean something, as an index does
_DEEPEST = 4  # below this, only what is required
_LONGEST = 10_000
# Harmless even as a shell's command or a path, which a text field may well be.
FILLERS = ("alpha", "hello", "maybe", "0", "1", "42", "two words", "é")
_FORMATS = {
    "date": "2000-01-01",
    "date-time": "2000-01-01T00:00:00Z",
    "time": "00:00:00",
    "duration": "PT1S",
    "email": "someone@example.invalid",
    "uri": "https://example.invalid/",
    "uuid": "00000000-0000-4000-8000-000000000000",
}
_QUOTED = re.compile(r"""["'`](\w{1,24})["'`]""")


class ValueMaker:
    """Values of one schema: random with a `draw`, and empty without."""

    def __init__(self, root: Schema, draw: Callable[[], float] | None = None) -> None:
        self._root, self._draw = root, draw
        self._kinds: dict[int, list[Schema]] = {}

    def make(self) -> Any:
        return self._value(self._root, 0)

    def pick(self, options: Sequence[T]) -> T:
        return options[int(self._draw() * len(options))] if self._draw else options[0]

    def _chance(self, probability: float, depth: int) -> bool:
        return self._draw is not None and depth < _DEEPEST and self._draw() < probability

    def _value(self, node: Any, depth: int) -> Any:
        if id(node) not in self._kinds:
            self._kinds[id(node)] = alternatives(node, self._root)
        kinds = self._kinds[id(node)]
        others = [kind for kind in kinds if kind.get("type") != "null"]
        if not others or depth > 8 * _DEEPEST or (others != kinds and not self._chance(0.85, depth)):
            return None
        kind = self.pick(others) if depth < _DEEPEST else min(others, key=lambda each: "properties" in each)
        if "enum" in kind:
            return self.pick(kind["enum"])
        name = kind.get("type") or ("object" if "properties" in kind else "string")
        return getattr(self, f"_{name}")(kind, depth)

    def _boolean(self, node: Schema, depth: int) -> bool:
        return self.pick((False, True))

    def _integer(self, node: Schema, depth: int) -> int:
        step = node["multipleOf"] if isinstance(node.get("multipleOf"), int) else 1
        low, high = whole_bounds(node)
        return step * self._whole(low and -(-low // step), high and high // step)

    def _whole(self, low: int | None, high: int | None) -> int:
        low, high = _closed(low, high)
        return low + int(self._draw() * (high - low + 1)) if self._draw else min(max(0, low), high)

    def _number(self, node: Schema, depth: int) -> float:
        low, high = _closed(
            node.get("minimum", node.get("exclusiveMinimum")),
            node.get("maximum", node.get("exclusiveMaximum")),
        )
        if step := node.get("multipleOf"):
            value = step * self._whole(math.ceil(low / step), math.floor(high / step))
        else:
            value = float(f"{low + self._draw() * (high - low):.4g}") if self._draw else 0.0
        value = min(max(value, low), high)
        is_excluded = value in (node.get("exclusiveMinimum"), node.get("exclusiveMaximum"))
        return float((low + high) / 2 if is_excluded else value)

    def _string(self, node: Schema, depth: int) -> str:
        if node.get("format") in _FORMATS:
            return _FORMATS[node["format"]]
        shortest, text = min(node.get("minLength", 0), _LONGEST), ""
        if self._draw:
            # A field typed as any text often has its few real values named in the documentation.
            named = _QUOTED.findall(node.get("description") or self._root.get("description") or "")
            given = [
                each for each in (*node.get("examples", ()), node.get("default")) if isinstance(each, str)
            ]
            hints = [*given, *named]
            text = self.pick(hints if hints and self._draw() < 0.8 else FILLERS)
        return text.ljust(shortest, "a" if text else " ")[: node.get("maxLength")]

    def _array(self, node: Schema, depth: int) -> list[Any]:
        fewest = min(node.get("minItems", 0), _LONGEST)
        most = min(node.get("maxItems", fewest + 3), fewest + 3) if depth < _DEEPEST else fewest
        count, first = self._whole(fewest, most), node.get("prefixItems", [])
        return [self._value(part, depth + 1) for part in (first + [node.get("items", True)] * count)[:count]]

    def _object(self, node: Schema, depth: int) -> dict[str, Any]:
        fields, required = node.get("properties", {}), node.get("required", ())
        return {
            name: self._value(fields.get(name, True), depth + 1)
            for name in dict.fromkeys([*fields, *required])
            # A constant tells the members of a union apart. A `metadata` is no part of the content.
            if name in required
            or (isinstance(fields[name], dict) and "const" in fields[name])
            or (name != "metadata" and self._chance(0.75, depth))
        }


def _closed(low: Any, high: Any) -> tuple[Any, Any]:
    if low is None:
        low = 0 if high is None or high > 0 else high - _SPAN
    return low, max(low, 0) + _SPAN if high is None else high
