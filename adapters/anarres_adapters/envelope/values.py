"""Any Python value as JSON that is the same on every machine and in every run.

What JSON holds stays as it is, a tuple being a list. The rest is named in angle brackets: `"<inf>"`,
`"<class pkg.Reward>"`, `{"<set>": [1, 2]}`, `{"<pkg.Config>": {"size": 3}}`.
"""

import enum
import functools
import math
import os
import re
import sys
import types
from collections import deque
from collections.abc import Mapping, Set
from contextlib import suppress
from typing import Any

from anarres_adapters.common.introspection import attributes
from anarres_adapters.envelope.callables import full_name, is_standard, lambda_digest
from anarres_adapters.envelope.digests import array_digest, json_digest, text_of
from anarres_adapters.envelope.portable import portable
from anarres_adapters.spaces.model import space_facts
from anarres_adapters.worker import watch
from anarres_adapters.worker.secrets.redaction import STAND_IN, recorded, recorded_number

_LONGEST_ARRAY = 64
_DEEPEST = 32
_LONGEST_STATE = 2000
_MOST_REPEATS = 100_000
# The standard classes that are their attributes; the others are their repr.
_NAMESPACES = ("SimpleNamespace", "Namespace")
# Unless seeded, their state differs from run to run, and nothing shows whether they were.
_GENERATORS = ("Random", "SystemRandom", "RandomState", "Generator", "RandomNumberGenerator")
_URL_PASSWORD = re.compile(r"(://[^/\s:@]*:)[^/\s]+@")


def stable(value: Any) -> Any:
    """Strict JSON with no memory address, set order or absolute path in it."""
    return _Encoder().value(value)


class _Encoder:
    def __init__(self) -> None:
        self.inside: list[int] = []
        self.met: dict[int, Any] = {}  # holds on to each, so that no id is used twice
        self.repeats = 0

    def value(self, value: Any) -> Any:
        if value is None or isinstance(value, bool):
            return value
        if isinstance(value, (str, int, float)) and not isinstance(value, enum.Enum):
            return _scalar(value)
        if id(value) in self.inside:
            return "<cycle>"
        # Parts shared at every level would otherwise be written out exponentially often.
        self.repeats += id(value) in self.met
        is_exhausted = id(value) in self.met and self.repeats > _MOST_REPEATS
        self.met[id(value)] = value
        if is_exhausted or len(self.inside) >= _DEEPEST:
            return f"<{full_name(type(value))}>"
        self.inside.append(id(value))
        try:
            return self._composite(value)
        except Exception:  # users' properties and reprs may raise anything
            return f"<{full_name(type(value))}>"
        finally:
            self.inside.pop()

    def key(self, key: Any) -> str:
        encoded = self.value(key)
        return encoded if isinstance(encoded, str) else f"<{text_of(encoded)}>"

    def _composite(self, value: Any) -> Any:
        if _is_space(value):  # before mappings: a Dict space is one
            return {"<space>": space_facts(value, stable)}
        if isinstance(value, Mapping):
            return "<os.environ>" if _is_environ(value) else self._mapping(value)
        if isinstance(value, (list, tuple, deque)):
            return [self.value(item) for item in value]
        if isinstance(value, Set):
            return {"<set>": sorted(map(self.value, value), key=text_of)}
        if isinstance(value, enum.Enum):
            member = "" if isinstance(value, enum.Flag) else f".{value.name}"
            return {f"<{full_name(type(value))}{member}>": self.value(value.value)}
        if isinstance(value, os.PathLike):
            return f"<path {portable(recorded(os.fsdecode(value)))}>"
        if isinstance(value, types.ModuleType):
            return f"<module {value.__name__}>"
        if isinstance(value, type) and not isinstance(value, types.GenericAlias):
            return f"<class {full_name(value)}>"
        if all(hasattr(type(value), name) for name in ("shape", "dtype", "tolist")):
            return self._array(value)
        return self._callable(value) or self._object(value)

    def _mapping(self, mapping: Mapping[Any, Any]) -> dict[str, Any]:
        members: dict[str, Any] = {}
        for key, item in mapping.items():
            name = self.key(key)
            if name in members:  # keys that differ only in identity
                name = f"{name}<{len(members)}>"
            members[name] = self.value(item)
        return dict(sorted(members.items()))

    def _array(self, array: Any) -> Any:
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(array, numpy.generic):
            return self.value(float(array) if array.dtype.kind == "f" else array.item())
        facts = {"dtype": str(array.dtype), "shape": [int(size) for size in array.shape]}
        if math.prod(array.shape) <= _LONGEST_ARRAY:
            return {"<array>": {**facts, "values": self.value(array.tolist())}}
        if numpy and isinstance(array, numpy.ndarray) and array.dtype.kind in "biuf":
            return {"<array>": {**facts, "values": array_digest(array)}}
        return {"<array>": {**facts, "values": json_digest(self.value(array.tolist()))}}

    def _callable(self, value: Any) -> Any:
        if isinstance(value, functools.partial):
            return {"<partial>": self.value([value.func, value.args, value.keywords])}
        if isinstance(value, types.MethodType):
            return {f"<method {value.__name__}>": self.value(value.__self__)}
        if not callable(value) or not hasattr(value, "__name__") or hasattr(value, "__origin__"):
            return None
        if not isinstance(value, types.FunctionType) or is_standard(value):
            return f"<function {full_name(value)}>"
        is_lambda = value.__name__ == "<lambda>"
        name = f"<lambda {lambda_digest(value)}>" if is_lambda else f"<function {full_name(value)}>"
        # Two functions made by one factory differ only in what they captured.
        captured = {}
        for variable, cell in zip(value.__code__.co_freevars, value.__closure__ or (), strict=True):
            with suppress(ValueError):  # not assigned yet
                captured[variable] = cell.cell_contents
        if value.__defaults__ and (is_lambda or "<locals>" in value.__qualname__):
            captured["<defaults>"] = value.__defaults__
        return {name: self.value(captured)} if captured else name

    def _object(self, value: Any) -> Any:
        kind: Any = type(value)
        numpy = sys.modules.get("numpy")
        if numpy and isinstance(value, numpy.dtype):
            return f"<dtype {value}>"
        if kind.__name__ in _GENERATORS:
            return f"<{full_name(kind)}>"
        state = _state(value) if kind.__name__ in _NAMESPACES or not is_standard(kind) else None
        if state:
            encoded = self.value(state)
            text = text_of(encoded)
            # A digest over a tag would differ from user to user.
            is_whole = len(text) <= _LONGEST_STATE or any(it["key"] for it in STAND_IN.finditer(text))
            return {f"<{full_name(kind)}>": encoded if is_whole else json_digest(encoded)}
        if kind.__repr__ is object.__repr__:
            return f"<{full_name(kind)}>"
        return f"<{portable(recorded(repr(value)))}>"


def _state(thing: Any) -> dict[str, Any]:
    state = attributes(thing)
    if not isinstance(thing, getattr(sys.modules.get("torch.nn"), "Module", ())):
        return state
    # Its weights are drawn anew in each process, and its other private attributes vary by version.
    return {name: it for name, it in state.items() if name[0] != "_" or name in ("_modules", "_buffers")}


def _is_environ(mapping: Mapping[Any, Any]) -> bool:
    """This process's variables, or a copy of them: they belong to the machine, not to the repository."""
    with watch.unobserved():
        return "PATH" in mapping and len(mapping.keys() & os.environ.keys()) > len(os.environ) // 2


def _scalar(value: str | float) -> Any:
    if isinstance(value, str):
        return _URL_PASSWORD.sub(r"\1<password>@", portable(recorded(str.__str__(value))))
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else f"<{float(value)}>"
    # An envelope would round a longer integer to a float.
    return recorded_number(int(value)) if -(2**63) <= value < 2**64 else f"<int {value:#x}>"


def _is_space(value: Any) -> bool:
    return any(
        ancestor.__name__ == "Space" and ancestor.__module__.startswith(("gym", "rlmesh"))
        for ancestor in type(value).__mro__
    )
