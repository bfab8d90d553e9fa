"""An episode as a lock file holds it: a seed, and one line of words for the actions and for each signal.

The worker writes this form and the core reads it, so nothing here needs more than the standard library.
"""

import zlib
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, NamedTuple

VERSION = 1
MOST_STEPS = 10_000
ABSENT = "-"
"""The word of a signal at a step that did not have it."""
UNFINISHED = "unfinished"
MISFIT = "misfit"
"""The ending of an episode whose next action is not in the action space."""


class Script(NamedTuple):
    """What it takes to play an episode again."""

    seed: int
    actions: tuple[str, ...]

    def until(self, step: int) -> "Script":
        return Script(self.seed, self.actions[:step])

    def begins_with(self, other: "Script") -> bool:
        return self.until(len(other.actions)) == other


class Episode(NamedTuple):
    script: Script
    signals: dict[str, list[str]]
    """By signal, a word for the reset and one for each step. The reward's first word is `ABSENT`."""
    ending: str
    """`terminated`, `truncated`, both, `raised NAME`, `MISFIT` or `UNFINISHED`."""

    @property
    def steps(self) -> int:
        """The step at which the ending came; the reset is step 0."""
        answered = max(map(len, self.signals.values()), default=0)
        return answered if self.failed else answered - 1

    @property
    def failed(self) -> bool:
        return self.ending == MISFIT or self.ending.startswith("raised")


def pack(words: Iterable[str]) -> str:
    """One line, where `0.0*12` stands for twelve of that word."""
    runs = ((word, len(list(run))) for word, run in groupby(words))
    return " ".join([word if count == 1 else f"{word}*{count}" for word, count in runs])


def unpack(line: str) -> list[str]:
    words: list[str] = []
    for run in line.split():
        word, _, count = run.partition("*")
        repeats = int(count or 1)
        if not 0 < repeats <= MOST_STEPS + 1 - len(words):
            raise ValueError(f"a line holds at most {MOST_STEPS} steps")
        words += [word] * repeats
    return words


def to_stored(episode: Episode) -> dict[str, Any]:
    lines = {name: pack(words) for name, words in sorted(episode.signals.items())}
    script = episode.script
    return {"seed": script.seed, "actions": pack(script.actions), **lines, "ending": episode.ending}


def script_from_stored(stored: Any) -> Script:
    """Raises ValueError for anything but a script or an episode as we store them."""
    match stored:
        case {"seed": int(seed), "actions": str(actions)} if seed >= 0:
            return Script(seed, tuple(unpack(actions)))
    raise ValueError("an episode needs a seed and actions")


def from_stored(stored: Any) -> Episode:
    """Raises ValueError for anything but an episode as we store it."""
    script = script_from_stored(stored)
    lines = {name: line for name, line in stored.items() if name not in ("seed", "actions")}
    if "ending" not in lines or not all(isinstance(line, str) for line in lines.values()):
        raise ValueError("an episode needs an ending, and a line of text for each signal")
    ending = lines.pop("ending")
    return Episode(script, {name: unpack(line) for name, line in lines.items()}, ending)


def checksum(stored: Sequence[dict[str, Any]]) -> int:
    """Tells a replay that came out to the letter as before, which need not be tried a second time."""
    return zlib.crc32(ascii([sorted(episode.items()) for episode in stored]).encode())


def saw_reward(episodes: Iterable[Episode]) -> bool:
    nothing = {ABSENT, "0.0", "~0"}
    return any(not nothing.issuperset(episode.signals.get("reward", ())) for episode in episodes)
