"""Making a plan: search, choose, and cut each episode where rounding errors begin to grow."""

from collections.abc import Callable, Sequence
from typing import Any

from anarres_adapters.tracing.atlas import Walk
from anarres_adapters.tracing.episode import MISFIT, Episode, Script
from anarres_adapters.tracing.opening import Opening
from anarres_adapters.tracing.player import Player, Subject
from anarres_adapters.tracing.rounding import unsteady_steps
from anarres_adapters.tracing.search import Search
from anarres_adapters.tracing.selection import select

_ROUNDS = 3


def searched(
    subject: Subject, opening: Opening, earlier: Sequence[Script], policy: Callable[[Any], Any] | None
) -> list[Episode]:
    """The best episodes that can be found. Those of the `earlier` plan compete with the new ones."""
    walks = _walks(subject, opening, earlier, policy)
    for _ in range(1 if opening.pace.slow else _ROUNDS):
        episodes = subject.replay(walk.script for walk in select(walks, opening.pace))
        unsteady = _unsteady(subject, episodes)
        if not unsteady:
            return episodes
        for script in unsteady:  # choose again, since what was cut off may be reached in another way
            last = len(script.actions) - 1
            walks = [walk.until(last) if walk.script.begins_with(script) else walk for walk in walks]
    return subject.replay(_cut(episodes, unsteady))


def steadied(subject: Subject, episodes: list[Episode]) -> list[Episode]:
    unsteady = _unsteady(subject, episodes)
    return subject.replay(_cut(episodes, unsteady)) if unsteady else episodes


def _walks(
    subject: Subject, opening: Opening, earlier: Sequence[Script], policy: Callable[[Any], Any] | None
) -> list[Walk]:
    scripts = [episode.script for episode in opening.episodes]
    with Player(subject) as player:
        search = Search(player, opening.pace, scripts)
        if policy is not None:
            search.follow_policy(policy)
        for script in [*earlier, *scripts]:
            search.follow(script)
        search.explore()
        if opening.pace.slow or all(walk.watched for walk in search.walks):
            return search.walks
        # Watching this environment's branches is slow, so only the best walks are watched.
        best = select(search.walks, opening.pace, replays=1.5)
        return [search.follow(walk.script, watch=True) for walk in best]


def _unsteady(subject: Subject, episodes: Sequence[Episode]) -> list[Script]:
    """The scripts that go too far, each up to the first step that must go."""
    steps = unsteady_steps(subject, episodes)
    return [
        episode.script.until(max(1, episode.steps if step is None else step))
        for episode, step in zip(episodes, steps, strict=True)
        if episode.script.actions and (step is not None or episode.ending == MISFIT)
    ]


def _cut(episodes: Sequence[Episode], unsteady: Sequence[Script]) -> list[Script]:
    def cut(script: Script) -> Script:
        limits = [len(limit.actions) - 1 for limit in unsteady if script.begins_with(limit)]
        return script.until(min(limits, default=len(script.actions)))

    return list(dict.fromkeys(cut(episode.script) for episode in episodes))
