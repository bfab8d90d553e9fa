"""Text for a terminal. Whatever users or their code wrote passes through `inert` on its way there."""

import sys
from collections.abc import Iterable, Sequence

_BIDI = (*range(0x202A, 0x202F), *range(0x2066, 0x206A))
_ESCAPES = {
    code: chr(code).encode("unicode_escape").decode()
    for code in (*range(0x20), *range(0x7F, 0xA0), *_BIDI)
    if chr(code) not in "\n\t"
}


def inert(text: str) -> str:
    """`text` with control characters spelled out, so that it cannot move the cursor or restyle anything."""
    return text.translate(_ESCAPES)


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
