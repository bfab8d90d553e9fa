"""The `trace` of a lock entry."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

from anarres_adapters.traces import repeatability
from anarres_adapters.traces.difference import TOLERANCE
from anarres_adapters.traces.episode import VERSION, Episode, Script, checksum, script_from_stored, to_stored
from anarres_adapters.traces.player import OutOfTime, Subject
from anarres_adapters.traces.search.action_set import Repertoire

if TYPE_CHECKING:
    from anarres_adapters.policies.policy import Policy

_REPEATS = 8


def trace(
    make: Callable[[], Any],
    *,
    plan: Any | None,
    search: bool,
    deadline: float | None,
    policy: "Policy | None" = None,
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
        if plan and not search:
            return _replayed(subject, scripts, plan)
        return _new(subject, scripts, search, policy)
    except repeatability.Unrepeatable as reason:
        return {"untraced": str(reason)}
    except OutOfTime:
        return None


def _replayed(subject: Subject, scripts: Sequence[Script], plan: dict[str, Any]) -> dict[str, Any]:
    def stored(episodes: Sequence[Episode], global_random: bool = "global_random" in plan) -> dict[str, Any]:
        return _stored(episodes, plan.get("tolerance", TOLERANCE), global_random)

    def is_as_before(trace: dict[str, Any]) -> bool:
        return checksum(trace["episodes"]) == plan.get("checksum")

    first = subject.replay(scripts)
    if is_as_before(result := stored(first)):
        return result
    if repeatability.agree(first, subject.replay(scripts, salt=1)):
        return stored(first, global_random=False)
    second = subject.replay(scripts)
    if repeatability.agree(first, second):
        return stored(first, global_random=True)
    # A fluke too rare for `accept` to have met must not fail one commit in a hundred.
    result = stored(second)
    if is_as_before(result) and all(stored(subject.replay(scripts)) == result for _ in range(3)):
        return result
    raise repeatability.Unrepeatable(repeatability.DIFFERS)


def _new(
    subject: Subject, earlier: Sequence[Script], search: bool, policy: "Policy | None"
) -> dict[str, Any]:
    from anarres_adapters.traces.search import planning
    from anarres_adapters.traces.search.opening import play_opening

    opening = play_opening(subject)
    if search:
        episodes, tolerance = planning.searched(subject, opening, earlier, policy)
        # The opening ran in a clean process, as every replay will. Has anything leaked into it since?
        repeatability.confirm(subject, opening.episodes[:1])
    else:
        episodes, tolerance = planning.steadied(subject, opening.episodes)
    repeats = _REPEATS if search and not opening.pace.slow else 0
    return _stored(episodes, tolerance, repeatability.confirm_thoroughly(subject, episodes, repeats))


def _stored(episodes: Sequence[Episode], tolerance: float, global_random: bool) -> dict[str, Any]:
    return {
        "version": VERSION,
        **({"global_random": True} if global_random else {}),
        **({"tolerance": tolerance} if tolerance != TOLERANCE else {}),
        "episodes": [to_stored(episode) for episode in episodes],
    }
