"""Where two recordings of one script first part, rounding aside."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from anarres_adapters.traces.episode import ABSENT, Episode

TOLERANCE = 1e-4
LOOSEST = 1e-2
GROWTH = 50
"""Rounding errors pile up, so the tolerance grows by its first size every so many steps."""
_FLOOR = 1e-6  # what is left of a float32 near 1 that should have cancelled to zero


class Difference(NamedTuple):
    seed: int
    step: int
    signal: str
    """`reward`, `observation`, `observation.KEY` or `ending`."""
    old: str
    new: str


def first_difference(old: Episode, new: Episode, tolerance: float = TOLERANCE) -> Difference | None:
    seed, found = old.script.seed, []
    answered = min(old.steps - old.failed, new.steps - new.failed) + 1
    for signal in sorted(old.signals.keys() | new.signals.keys()):
        before, after = (side.signals.get(signal, [])[:answered] for side in (old, new))
        if before != after:
            before, after = (words + [ABSENT] * (answered - len(words)) for words in (before, after))
            step = _first_step(before, after, tolerance)
            if step is not None:
                found.append(Difference(seed, step, signal, before[step], after[step]))
    if (old.steps, old.ending) != (new.steps, new.ending):
        step = min(old.steps, new.steps)
        was, now = (side.ending if side.steps == step else ABSENT for side in (old, new))
        found.append(Difference(seed, step, "ending", was, now))
    # At one step a changed observation tends to be the cause, and a changed reward or ending its effect.
    return min(found, key=lambda difference: difference.step, default=None)


def differences(
    old: Sequence[Episode], new: Sequence[Episode], tolerance: float = TOLERANCE
) -> list[Difference]:
    """The first difference of each episode that has one."""
    return [found for pair in zip(old, new, strict=True) if (found := first_difference(*pair, tolerance))]


def _first_step(old: list[str], new: list[str], tolerance: float) -> int | None:
    scale = _scale(old)
    if all(map(_is_count, {*old, *new} - {ABSENT})):
        tolerance = 0.0
    for step, (before, after) in enumerate(zip(old, new, strict=True)):
        if before != after and not _close(before, after, tolerance * (1 + step / GROWTH), scale):
            return step
    return None


def _close(old: str, new: str, tolerance: float, scale: float) -> bool:
    if old.startswith("~") and new.startswith("~"):
        old_sum, _, old_checksum = old[1:].partition("#")
        new_sum, _, new_checksum = new[1:].partition("#")
        return old_checksum == new_checksum and abs(_real(old_sum) - _real(new_sum)) <= tolerance
    if old.lstrip("-").isdigit() and new.lstrip("-").isdigit():
        return False
    before, after = _real(old), _real(new)
    return abs(before - after) <= tolerance * (min(abs(before), abs(after)) + scale) + _FLOOR


def _is_count(word: str) -> bool:
    """A signal that is always whole, and small enough to be written in full, has no rounding errors."""
    return _real(word).is_integer() and abs(_real(word)) < 1e5


def _scale(words: list[str]) -> float:
    """A signal's usual size, up to 1: a reward that is always tiny is held to a tiny tolerance."""
    sizes = sorted(size for word in words if 0 < (size := abs(_real(word))) < math.inf)
    return min(1.0, sizes[len(sizes) // 2]) if sizes else 0.0


def _real(word: str) -> float:
    try:
        return float(word)
    except ValueError:
        return math.nan
