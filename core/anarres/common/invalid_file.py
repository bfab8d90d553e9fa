"""A TOML file's problems, all at once and each with its line."""

from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from anarres.common.files import shown
from anarres.errors import AnarresError
from anarres_adapters.common import toml

if TYPE_CHECKING:
    from pydantic import BaseModel

_MOST_PROBLEMS = 50


class LineError(NamedTuple):
    line: int
    message: str


class InvalidFile(AnarresError):
    def __init__(self, path: Path, problems: list[LineError]) -> None:
        self.path, self.problems = path, sorted(problems)
        super().__init__("\n".join(f"{shown(path)}:{line}: {message}" for line, message in self.problems))


def parsed(path: Path, text: str) -> dict[str, Any]:
    try:
        return toml.parse(text, shown(path))
    except toml.TomlError as error:
        raise InvalidFile(path, [LineError(error.line, error.cause)]) from None


def check(model: "type[BaseModel]", document: dict[str, Any], path: Path, text: str) -> None:
    """Raise `InvalidFile` unless the document, which was parsed from `text`, fits the model."""
    from pydantic import ValidationError

    from anarres.common.schema import problems

    try:
        model.model_validate(document)
    except ValidationError as error:
        found = problems(error, model)[:_MOST_PROBLEMS]
        located = [LineError(toml.line_of(text, where), message) for where, message in found]
        raise InvalidFile(path, located) from None
