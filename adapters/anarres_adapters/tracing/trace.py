"""The `trace` of a lock entry."""

from collections.abc import Callable, Sequence
from typing import Any

from anarres_adapters.tracing import repeatability
from anarres_adapters.tracing.episode import VERSION, Episode, Script, checksum, script_from_stored, to_stored
from anarres_adapters.tracing.player import OutOfTime, Subject
from anarres_adapters.tracing.repertoire import Repertoire

_REPEATS = 8


def trace(
    make: Callable[[], Any],
    *,
    plan: Any | None,
    search: bool,
    deadline: float | None,
    policy: Callable[[Any], Any] | None = None,
    repertoire: Repertoire | None = None,
) -> dict[str, Any] | None:
    """Replay `plan`, or make a new one if there is none or `search` is set. None if `deadline` passed.

    `make` builds a fresh environment, or anything with Gymnasium's `reset` and `step`; one without an
    `action_space` needs a `repertoire`. What `make` raises is the caller's to report. `policy` guides
    the search.
    """
    subject = Subject(make, repertoire, deadline)
    scripts = [script_from_stored(stored) for stored in plan["episodes"]] if plan else []
    try:
        return (
            _replayed(subject, scripts, plan)
            if plan and not search
            else _new(subject, scripts, search, policy)
        )
    except OutOfTime:
        return None


def _replayed(subject: Subject, scripts: Sequence[Script], plan: dict[str, Any]) -> dict[str, Any]:
    def as_before(episodes: Sequence[Episode]) -> bool:
        return bool(checksum([to_stored(episode) for episode in episodes]) == plan.get("checksum"))

    first = subject.replay(scripts)
    stored = _stored(first, plan.get("global_random", False))
    if checksum(stored["episodes"]) == plan.get("checksum"):
        return stored
    if repeatability.agree(first, subject.replay(scripts, salt=1)):
        return _stored(first, global_random=False)
    second = subject.replay(scripts)
    if repeatability.agree(first, second):
        return _stored(first, global_random=True)
    # A fluke too rare for `accept` to have met must not fail one commit in a hundred.
    if as_before(second) and all(as_before(subject.replay(scripts)) for _ in range(3)):
        return _stored(second, plan.get("global_random", False))
    return {"untraced": repeatability.DIFFERS}


def _new(
    subject: Subject, earlier: Sequence[Script], search: bool, policy: Callable[[Any], Any] | None
) -> dict[str, Any]:
    from anarres_adapters.tracing import planning  # not at the top: every commit pays for a replay's imports
    from anarres_adapters.tracing.opening import play_opening

    opening = play_opening(subject)
    if search:
        episodes = planning.searched(subject, opening, earlier, policy)
        # The opening ran in a clean process, as every replay will. Has anything leaked into it since?
        first = opening.episodes[:1]
        if not repeatability.agree(first, subject.replay(episode.script for episode in first)):
            return {"untraced": repeatability.DIFFERS}
    else:
        episodes = planning.steadied(subject, opening.episodes)
    verdict = repeatability.judge(subject, episodes, _REPEATS if search and not opening.pace.slow else 0)
    return {"untraced": verdict.obstacle} if verdict.obstacle else _stored(episodes, verdict.global_random)


def _stored(episodes: Sequence[Episode], global_random: bool) -> dict[str, Any]:
    stored = {"version": VERSION, "episodes": [to_stored(episode) for episode in episodes]}
    return stored | {"global_random": True} if global_random else stored
