"""Making a plan: search, choose, and cut each episode where rounding errors begin to grow."""

from collections.abc import Sequence
from typing import NamedTuple

from anarres_adapters.policies.policy import Policy
from anarres_adapters.traces import repeatability, rounding
from anarres_adapters.traces.difference import TOLERANCE
from anarres_adapters.traces.episode import MISFIT, Episode, Script
from anarres_adapters.traces.player import Player, Subject
from anarres_adapters.traces.search.archive import Walk
from anarres_adapters.traces.search.opening import Opening
from anarres_adapters.traces.search.search import Search
from anarres_adapters.traces.search.selection import select

_SECOND_THOUGHTS = 2


class Recording(NamedTuple):
    episodes: list[Episode]
    tolerance: float


def searched(
    subject: Subject, opening: Opening, earlier: Sequence[Script], policy: Policy | None
) -> Recording:
    """The best episodes that can be found. Those of the `earlier` plan compete with the new ones."""
    walks = _walks(subject, opening, earlier, policy)
    for _ in range(0 if opening.pace.slow else _SECOND_THOUGHTS):
        episodes = subject.replay(walk.script for walk in select(walks, opening.pace))
        unsteady, tolerance = _unsteady(subject, episodes)
        if not unsteady:
            return Recording(episodes, tolerance)
        # Choose again, since what was cut off may be reached in another way.
        walks = [walk.until(_steady_steps(walk.script, unsteady)) for walk in walks]
    return steadied(subject, subject.replay(walk.script for walk in select(walks, opening.pace)))


def steadied(subject: Subject, episodes: list[Episode]) -> Recording:
    unsteady, tolerance = _unsteady(subject, episodes)
    scripts = [episode.script.until(_steady_steps(episode.script, unsteady)) for episode in episodes]
    return Recording(subject.replay(dict.fromkeys(scripts)) if unsteady else episodes, tolerance)


def _walks(
    subject: Subject, opening: Opening, earlier: Sequence[Script], policy: Policy | None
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


def _unsteady(subject: Subject, episodes: Sequence[Episode]) -> tuple[list[Script], float]:
    """The scripts that go too far, each up to the first step that must go, and the tolerance held to."""
    nudged = rounding.nudged_replay(subject, episodes)
    tolerance = rounding.fitting_tolerance(episodes, nudged)
    unsteady = [
        episode.script.until(max(1, episode.steps if step is None else step))
        for episode, step in zip(episodes, rounding.unsteady_steps(episodes, nudged, tolerance), strict=True)
        if episode.script.actions and (step is not None or episode.ending == MISFIT)
    ]
    if unsteady or tolerance != TOLERANCE:  # noise is not to be mistaken for rounding, and quietly cut off
        repeatability.confirm(subject, episodes)
    return unsteady, tolerance


def _steady_steps(script: Script, unsteady: Sequence[Script]) -> int:
    limits = (len(limit.actions) - 1 for limit in unsteady if script.begins_with(limit))
    return min(limits, default=len(script.actions))
