"""Text for a terminal. Whatever users or their code wrote passes through `inert` on its way there."""

import re
import sys
from collections.abc import Iterable, Sequence

# Controls but for newline and tab, marks that reorder text, and the bytes of a file name that is not UTF-8.
_UNSAFE = r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]"


def inert(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot move the cursor or restyle anything."""
    return re.sub(_UNSAFE, lambda found: found[0].encode("unicode_escape").decode(), text)


def styled(text: str, color: str | None = None, bold: bool = False) -> str:
    """Inert text, coloured if stdout wants colour (`--color`, `NO_COLOR`)."""
    from termcolor import colored

    return colored(inert(text), color, attrs=["bold"] if bold else None)


def say(text: str = "") -> None:
    print(inert(text))


def note(text: str) -> None:
    """A remark beside the result: on stderr, so that `--json` stays clean."""
    print(inert(text), file=sys.stderr)


def table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    from tabulate import tabulate

    cells = [[inert(str(cell)) for cell in row] for row in rows]
    return tabulate(cells, [inert(header) for header in headers], disable_numparse=True)
