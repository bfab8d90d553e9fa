"""The envelope's `params`: those that a class declares, and the rest of its signature."""

import enum
import inspect
import types
import typing
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from anarres_adapters.common import introspection
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.callables import is_standard
from anarres_adapters.envelope.portable import portable
from anarres_adapters.envelope.values import stable

SCALARS = {int: "int", float: "float", str: "str", bool: "bool"}
EMPTY = inspect.Parameter.empty


class Signature(NamedTuple):
    """What `make` or `load` can be given by keyword."""

    function: Callable[..., Any]
    parameters: dict[str, inspect.Parameter]
    takes_any: bool
    spec: Any
    """The class's `ParamSpec`, or None."""

    @property
    def name(self) -> str:
        named = getattr(self.function, "__qualname__", None) or getattr(self.function, "__name__", None)
        return named or repr(self.function)

    @property
    def declared(self) -> dict[str, Any]:
        return {param.name: param for param in self.spec.params} if self.spec is not None else {}

    def default(self, name: str) -> Any:
        return self.parameters[name].default if name in self.parameters else EMPTY


def signature_of(function: Callable[..., Any], spec: Any) -> Signature:
    # Plenty of policies keep their weights in an attribute called `params`.
    spec = spec if hasattr(spec, "params") and hasattr(spec, "extra") else None
    if spec is not None and not all(hasattr(param, "name") for param in spec.params):
        raise AnarresError(
            "an item of its `params` has no `name`. Declare each as a `Param`, or give it one."
        )
    try:
        parameters = introspection.signature(function).parameters.values()
    except (TypeError, ValueError):  # written in C
        return Signature(function, {}, True, spec)
    named = {p.name: p for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
    return Signature(function, named, any(p.kind is p.VAR_KEYWORD for p in parameters), spec)


def params_piece(signature: Signature, is_stable: bool) -> dict[str, Any]:
    encode = stable if is_stable else _as_reference
    declared = signature.declared
    rows = [_declared(param, signature.default(name), encode) for name, param in declared.items()]
    notes = _notes(signature) if is_stable else {}
    return {
        "param_spec": None if signature.spec is None else {"params": rows, "extra": signature.spec.extra},
        "signature_tier": [
            {
                "name": name,
                "type": _annotated_type(parameter, is_stable),
                "default": None if parameter.default is EMPTY else encode(parameter.default),
                "required": parameter.default is EMPTY,
                **notes.get(name, {}),
            }
            for name, parameter in signature.parameters.items()
            if name not in declared
        ],
    }


def enumerated(function: Callable[..., Any]) -> dict[str, list[Any]]:
    """The values of each parameter that is an enum or a `Literal`, which its type's name may not show."""
    try:
        parameters = dict(inspect.signature(function, eval_str=True).parameters)
    except Exception:  # an annotation may name what is imported only for a type checker
        parameters = signature_of(function, None).parameters
    found = {}
    for name, parameter in parameters.items():
        is_known = parameter.annotation is not EMPTY and not isinstance(parameter.annotation, str)
        if is_known or isinstance(parameter.default, enum.Enum):
            found[name] = _values(parameter.annotation if is_known else type(parameter.default))
    return {name: sorted(values, key=repr) for name, values in found.items() if values and values != [None]}


def _values(annotation: Any) -> list[Any] | None:
    """None unless they can be listed."""
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if origin in (typing.Union, types.UnionType):
        parts = [values for values in map(_values, arguments) if values]
        return [value for part in parts for value in part] if len(parts) == len(arguments) else None
    if origin is typing.Literal:
        return [f"<{it.name}>" if isinstance(it, enum.Enum) else stable(it) for it in arguments]
    if isinstance(annotation, enum.EnumMeta) and not is_standard(annotation):
        return [f"<{name}>" for name in annotation.__members__]
    return [None] if annotation is types.NoneType else None


def _notes(signature: Signature) -> dict[str, dict[str, Any]]:
    """What a snapshot adds to a parameter: its choices, or that it has no annotation and `str` is a guess."""
    notes: dict[str, dict[str, Any]] = {
        name: {"annotated": False}
        for name, parameter in signature.parameters.items()
        if parameter.annotation is EMPTY and type(parameter.default) not in SCALARS
    }
    return notes | {name: {"choices": values} for name, values in enumerated(signature.function).items()}


def is_vector_type(kind: Any) -> bool:
    return not isinstance(kind, type) and hasattr(kind, "dim")


def declared_type(param: Any) -> str:
    kind: Any = getattr(param, "type", "str")
    if is_vector_type(kind):
        return f"vec{kind.dim}"
    return kind if isinstance(kind, str) else getattr(kind, "__name__", "str")


def _declared(param: Any, default: Any, encode: Callable[[Any], Any]) -> dict[str, Any]:
    row = {"name": param.name, "type": declared_type(param), "required": default is EMPTY}
    if default is not EMPTY:
        row["default"] = encode(default)
    kind, choices = getattr(param, "type", None), getattr(param, "choices", None)
    optional = {
        "dim": param.type.dim if is_vector_type(kind) else None,
        "unit": True if is_vector_type(kind) and getattr(kind, "unit", False) else None,
        "choices": None if choices is None else [encode(choice) for choice in choices],
        "description": getattr(param, "description", None) or None,
        "group": getattr(param, "group", None),
    }
    return row | {key: value for key, value in optional.items() if value is not None}


def _annotated_type(parameter: inspect.Parameter, is_stable: bool) -> str:
    annotation = parameter.annotation
    if annotation is EMPTY:
        return SCALARS.get(type(parameter.default), "str")
    if is_stable and annotation is typing.Any:  # a class only from Python 3.11
        return "Any"
    is_generic = is_stable and typing.get_origin(annotation)  # `list[int]` is a class on Python 3.10
    if isinstance(annotation, type) and not is_generic:
        return annotation.__name__
    return portable(str(annotation)) if is_stable else str(annotation)


def _as_reference(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_reference(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_reference(item) for item in value]
    return value if value is None or isinstance(value, (str, int, float)) else repr(value)
