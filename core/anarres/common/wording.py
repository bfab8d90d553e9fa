"""Numbers and lists as messages write them."""

from anarres.common.terminal import inert

_LISTED = 6


def one_line(text: str) -> str:
    """Inert text in which no line break of a user's can start a row or a heading."""
    return " ".join(inert(text).split())


def number(value: float) -> str:
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value + 0:.4g}"


def percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def listed(names: list[str]) -> str:
    if len(names) > _LISTED:
        names = [*names[: _LISTED - 1], f"{len(names) - _LISTED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def counted(counts: dict[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())
