"""The closed, strict base of every file model, and its validation errors in plain words."""

import json
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, ValidationError, create_model
from pydantic_core import ErrorDetails

from anarres.errors import AnarresError

NOT_BLANK = r"\S"
Text = Annotated[str, StringConstraints(pattern=NOT_BLANK)]
Location = tuple[str | int, ...]

_AS_PARSED: dict[object, Any] = {Sequence: list, Mapping: dict, Union: Union}
_SHOWN_PROBLEMS = 10
_SHOWN_CHARACTERS = 60

# What a value must do, by pydantic's name for the failure; the fields come from the failure's context.
_DEMANDS = {
    "bool_type": "be true or false",
    "dict_type": "be a table of keys and values",
    "finite_number": "be a finite number",
    "float_type": "be a number",
    "greater_than": "be above {gt}",
    "greater_than_equal": "be at least {ge}",
    "int_type": "be a whole number",
    "less_than": "be below {lt}",
    "less_than_equal": "be at most {le}",
    "list_type": "be a list",
    "literal_error": "be {expected}",
    "model_type": "be a table of keys and values",
    "string_pattern_mismatch": "match the pattern {pattern}",
    "string_too_long": "have at most {max_length} characters",
    "string_type": "be text in quotes",
    "string_unicode": "be valid Unicode text",
    "too_short": "hold at least {min_length} entry",
}


class Closed(BaseModel):
    """No unknown key, no coercion, no non-finite number. Validators are built at first use."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)


Model = TypeVar("Model", bound=BaseModel)


def model_of(hint: Any) -> Any:
    """What pydantic validates a table by, for a NamedTuple or a dict of types by key. Other types stay."""
    if isinstance(hint, dict) or hasattr(hint, "_fields"):
        types, defaults = getattr(hint, "__annotations__", hint), getattr(hint, "_field_defaults", {})
        fields: dict[str, Any] = {
            key: (model_of(each), defaults.get(key, ...)) for key, each in types.items()
        }
        return create_model("Table", __base__=Closed, **fields)
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is Annotated:
        return Annotated[model_of(arguments[0]), Field(**dict(arguments[1:]))]
    generic = _AS_PARSED.get(origin)
    return generic[tuple(map(model_of, arguments))] if generic else hint


class FieldError(NamedTuple):
    location: Location
    message: str
    """Whole sentences that name the key. A validator's `ValueError` follows the key and a colon."""


def problems(error: ValidationError, model: type[BaseModel]) -> list[FieldError]:
    """Each failure in plain words. A misspelt key is one problem, not an unknown and a missing key."""
    failures = error.errors(include_url=False)
    unknown = [failure["loc"] for failure in failures if failure["type"] == "extra_forbidden"]
    meant = {(*location[:-1], _meant(location, model)) for location in unknown}
    return [
        FieldError(failure["loc"], _message(failure, model))
        for failure in failures
        if failure["type"] != "missing" or failure["loc"] not in meant
    ]


def validated(model: type[Model], value: object, place: str) -> Model:
    """`value` as a `model`, or an error that lists its problems after `place`, which names the file."""
    try:
        return model.model_validate(value)
    except ValidationError as error:
        found = problems(error, model)
    lines = [f"{place}: {problem.message}" for problem in found[:_SHOWN_PROBLEMS]]
    if len(found) > _SHOWN_PROBLEMS:
        lines.append(f"{place}: and {len(found) - _SHOWN_PROBLEMS:,} more problems.")
    raise AnarresError("\n".join(lines))


def dotted(location: Location) -> str:
    """A location as people write it: `groups[2].task_id`."""
    return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location).lstrip(".")


def quoted(value: object) -> str:
    """A user's value, short enough for a message."""
    if isinstance(value, (dict, list)) and value:
        return "a table" if isinstance(value, dict) else "a list"
    text = json.dumps(value, default=str, ensure_ascii=False).encode(errors="backslashreplace").decode()
    return text if len(text) <= _SHOWN_CHARACTERS else text[:_SHOWN_CHARACTERS] + "..."


def _message(failure: ErrorDetails, model: type[BaseModel]) -> str:
    kind, location, context = failure["type"], failure["loc"], failure.get("ctx", {})
    key = f"`{dotted(location)}`" if location else "the top level"
    if kind == "missing":
        return f"{key} is missing. Add it."
    if kind == "extra_forbidden":
        meant = _meant(location, model)
        return f"{key} is not a known key. " + (f"Did you mean `{meant}`?" if meant else "Remove it.")
    if kind == "value_error":
        return f"{key}: {context['error']}" if location else str(context["error"])
    if context.get("pattern") == NOT_BLANK:
        return f"{key} is blank. Give it a value."
    if kind in _DEMANDS:
        return f"{key} must {_DEMANDS[kind].format(**context)}, not {quoted(failure['input'])}."
    return f"{key}: {failure['msg']}."


def _meant(location: Location, model: type[BaseModel]) -> str | None:
    """The known key that is closest to the unknown one at the end of `location`."""
    for part in location[:-1]:
        # List indices and the keys of a dict name no field, and leave the model as it is.
        field = _fields(model).get(str(part))
        if field is not None:
            model = next(_models_in(field.annotation), model)
    return _closest(str(location[-1]), tuple(_fields(model)))


@cache  # a file may repeat one misspelling in each of its thousands of entries
def _closest(key: str, known: tuple[str, ...]) -> str | None:
    return next(iter(get_close_matches(key, known, n=1)), None)


def _fields(model: type[BaseModel]) -> dict[str, Any]:
    return {field.alias or name: field for name, field in model.model_fields.items()}


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    arguments = get_args(annotation)
    if not arguments and isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in arguments:
        yield from _models_in(argument)
