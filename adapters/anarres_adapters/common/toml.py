"""Parsing TOML, and finding the line that a key is on."""

import re
import sys
from collections.abc import Sequence
from typing import Any

from anarres_adapters.common.errors import AnarresError

# By what the line holds: faults that are hard to see.
_ADVICE = (
    (r"^(<{7}|={7}|>{7})", "Resolve the merge conflict."),
    (r"\r.", "Its lines end in a lone CR. Save it with LF or CRLF."),
    (r"^```", "Remove the Markdown fence."),
    ("[\u00a0\u200b\u202f\ufeff]", "The line holds a no-break or invisible space. Type it again."),
    ("[“”‘’]", "Use straight quotes."),
    ("", "Correct it there."),
)


class TomlError(AnarresError):
    def __init__(self, place: str, line: int, cause: str) -> None:
        self.line, self.cause = line, cause
        super().__init__(f"{place}:{line}: {cause}")


def parse(text: str, place: str) -> dict[str, Any]:
    """`place` names the file in an error."""
    if sys.version_info >= (3, 11):
        import tomllib
    else:
        import tomli as tomllib

    try:
        return tomllib.loads(text)
    except RecursionError:
        raise TomlError(place, 1, "nested too deeply. Check that it is the file you meant.") from None
    except ValueError as error:
        cause, _, position = str(error).rpartition(" (at ")
        line = int(position.split()[1][:-1]) if position.startswith("line ") else len(text.splitlines())
        faulty = text.split("\n")[line - 1]
        advice = next(advice for pattern, advice in _ADVICE if re.search(pattern, faulty))
        raise TomlError(place, line, f"not valid TOML ({cause or error}). {advice}") from None


def line_of(text: str, location: Sequence[str | int]) -> int:
    """The line on which a key of a valid document starts; for an absent key, the line of its table.

    No parser reports positions, so this asks which line's arrival first defines the key.
    """
    lines = text.split("\n")
    location = list(location)
    document = parse(text, "")
    while location and not _holds(document, location):
        location.pop()
    keys = [key for key in location if isinstance(key, str)]
    starts = [number for number, line in enumerate(lines) if keys and keys[-1] in line]
    for start in starts[:20]:
        for end in range(start + 1, min(start + 50, len(lines)) + 1):  # a value may span lines
            try:
                if _holds(parse("\n".join([*lines[:end], ""]), ""), location):
                    return start + 1
                break
            except TomlError:
                continue
    return 1


def _holds(value: Any, location: Sequence[str | int]) -> bool:
    try:
        for part in location:
            value = value[part]
    except (LookupError, TypeError):
        return False
    return True
