"""The `trace` of a lock entry."""

from collections.abc import Callable
from typing import Any

from anarres_adapters.actions import stream
from anarres_adapters.tracing.difference import differences
from anarres_adapters.tracing.episode import VERSION, Script, script_from_stored, to_stored
from anarres_adapters.tracing.player import OutOfTime, Player, Subject
from anarres_adapters.tracing.repertoire import Repertoire


def trace(
    make: Callable[[], Any],
    *,
    plan: Any | None,
    search: bool,
    deadline: float | None,
    policy: Callable[[Any], Any] | None = None,
    repertoire: Repertoire | None = None,
) -> dict[str, Any] | None:
    subject = Subject(make, repertoire, deadline)
    try:
        if plan and not search:
            episodes = subject.replay(map(script_from_stored, plan["episodes"]))
        else:
            with Player(subject) as player:
                draw, words = stream(0), player.repertoire.words
            scripts = [Script(n, tuple(words[int(draw() * len(words))] for _ in range(40))) for n in range(3)]
            episodes = subject.replay(scripts)
            if differences(episodes, subject.replay(scripts)):
                return {"untraced": "two runs with the same seed and actions differ"}
    except OutOfTime:
        return None
    return {"version": VERSION, "episodes": [to_stored(episode) for episode in episodes]}
