"""Choose a trace's episodes: search, keep the most informative, and cut each before rounding errors grow."""

import heapq
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from anarres_adapters.api.lock import Outcomes
from anarres_adapters.policies.policy import Policy
from anarres_adapters.traces import repeatability, rounding
from anarres_adapters.traces.episode import OUT_OF_SPACE, TOLERANCE, Script, TracedEpisode, outcomes
from anarres_adapters.traces.opening import Opening, StepBudget
from anarres_adapters.traces.recorder import Recorder, TraceJob
from anarres_adapters.traces.search.archive import Rollout
from anarres_adapters.traces.search.features import BY_NUMBER, ESSENTIAL, WORTH, Feature
from anarres_adapters.traces.search.search import Search

_RESELECTIONS = 2
_MOST_EPISODES = 12
_MOST_SHORT_EPISODES = 40  # for essential features, and for episodes as short as a bandit's
_EXTRA_STEPS = 3  # steps kept after the last feature, for its effects to show
_ESSENTIAL_REPLAYS = 3  # an essential feature is worth a trace this many times the usual length


def best_episodes(
    job: TraceJob, opening: Opening, earlier: Sequence[Script], policy: Policy | None
) -> tuple[list[TracedEpisode], float]:
    """The episodes and their tolerance. Those of the `earlier` plan compete with the new ones."""
    rollouts = _search(job, opening, earlier, policy)
    for _ in range(0 if opening.budget.slow else _RESELECTIONS):
        episodes = job.replay(rollout.script for rollout in select(rollouts, opening.budget))
        unstable, tolerance = _unstable(job, episodes)
        if not unstable:
            return episodes, tolerance
        # Choose again, since what was cut off may be reached in another way.
        rollouts = [rollout.until(_stable_steps(rollout.script, unstable)) for rollout in rollouts]
    return stable_prefixes(job, job.replay(rollout.script for rollout in select(rollouts, opening.budget)))


def kept_episodes(
    job: TraceJob, opening: Opening, earlier: Sequence[Script], before: Outcomes, policy: Policy | None
) -> tuple[list[TracedEpisode], float]:
    """The `earlier` scripts played anew, unless they no longer fit, or reach less than a search now does."""
    played = job.replay(earlier)
    if any(episode.ending == OUT_OF_SPACE for episode in played):
        return best_episodes(job, opening, earlier, policy)
    kept = stable_prefixes(job, played)
    now = outcomes(kept[0])
    # A reward of another size is the same reward. Fewer sizes may mean that one is out of reach.
    if set(before["kinds"]) <= set(now["kinds"]) and not 0 < len(now["rewards"]) < len(before["rewards"]):
        return kept
    searched = best_episodes(job, opening, earlier, policy)
    found = outcomes(searched[0])
    is_better = (
        not set(found["kinds"]) <= set(now["kinds"]) or len(found["rewards"]) > len(now["rewards"]) > 0
    )
    return searched if is_better else kept


def stable_prefixes(job: TraceJob, episodes: list[TracedEpisode]) -> tuple[list[TracedEpisode], float]:
    unstable, tolerance = _unstable(job, episodes)
    scripts = [episode.script.until(_stable_steps(episode.script, unstable)) for episode in episodes]
    return job.replay(dict.fromkeys(scripts)) if unstable else episodes, tolerance


def _search(
    job: TraceJob, opening: Opening, earlier: Sequence[Script], policy: Policy | None
) -> list[Rollout]:
    scripts = [episode.script for episode in opening.episodes]
    with closing(Recorder(job)) as recorder:
        search = Search(recorder, opening.budget, scripts)
        if policy is not None:
            search.follow_policy(policy)
        for script in [*earlier, *scripts]:
            search.follow(script)
        search.explore()
        if opening.budget.slow or all(rollout.has_coverage for rollout in search.rollouts):
            return search.rollouts
        # Measuring this environment's coverage is slow, so it is done only for the best rollouts.
        best = select(search.rollouts, opening.budget, replays=1.5)
        return [search.follow(rollout.script, cover=True) for rollout in best]


def _unstable(job: TraceJob, episodes: Sequence[TracedEpisode]) -> tuple[list[Script], float]:
    """The scripts that go too far, each up to the first step that must go, and the tolerance held to."""
    perturbed = rounding.perturbed_replay(job, episodes)
    tolerance = rounding.fitting_tolerance(episodes, perturbed)
    unstable = [
        episode.script.until(max(1, episode.steps if step is None else step))
        for episode, step in zip(
            episodes, rounding.unstable_steps(episodes, perturbed, tolerance), strict=True
        )
        if episode.script.actions and (step is not None or episode.ending == OUT_OF_SPACE)
    ]
    if unstable or tolerance != TOLERANCE:  # noise is not to be mistaken for rounding, and quietly cut off
        repeatability.confirm(job, episodes)
    return unstable, tolerance


def _stable_steps(script: Script, unstable: Sequence[Script]) -> int:
    limits = (len(limit.actions) - 1 for limit in unstable if script.begins_with(limit))
    return min(limits, default=len(script.actions))


def select(rollouts: Sequence[Rollout], budget: StepBudget, replays: float = 1) -> list[Rollout]:
    """Essential features first; then the others, until the trace is as long as so many `replays`."""
    worth = _worth({feature for rollout in rollouts for feature in rollout.reached})
    chosen: list[Rollout] = []
    for kinds, room in (
        (("ending", "reward_sign"), budget.steps(max(replays, _ESSENTIAL_REPLAYS))),
        (ESSENTIAL, budget.steps(2 * replays)),
        (tuple(WORTH), budget.steps(replays)),
    ):
        _fill(chosen, rollouts, worth, kinds, room, budget)
    return sorted(chosen, key=lambda rollout: (rollout.script.seed, len(rollout.script.actions)))


def _worth(features: set[Feature]) -> dict[Feature, float]:
    def group(feature: Feature) -> Feature:
        return feature[: 2 if feature[0] in BY_NUMBER else 1]

    sizes, worth = Counter(map(group, features)), {}
    for feature in features:
        each, many = WORTH[feature[0]]
        if each:
            worth[feature] = each * min(1.0, many / sizes[group(feature)])
    return worth


def _fill(
    chosen: list[Rollout],
    rollouts: Sequence[Rollout],
    worth: dict[Feature, float],
    kinds: tuple[str, ...],
    room: int,
    budget: StepBudget,
) -> None:
    """Greedy set cover. A rollout's value only falls as others are taken, so most need no second look."""
    wanted = {feature for feature in worth if feature[0] in kinds}
    queue = [
        (-float("inf"), index)
        for index, rollout in enumerate(rollouts)
        if not wanted.isdisjoint(rollout.reached)
    ]
    while queue and wanted:
        _, index = heapq.heappop(queue)
        # One long wait for an ending must not crowd out all the rest.
        spent = sum(min(len(rollout.script.actions), room // 2) + budget.episode for rollout in chosen)
        value, step = _best_cut(rollouts[index], worth, wanted, room - spent, budget.episode)
        if value and queue and -value > queue[0][0]:
            heapq.heappush(queue, (-value, index))
        elif value:
            taken = rollouts[index].until(step + _EXTRA_STEPS)
            others = [rollout for rollout in chosen if not taken.script.begins_with(rollout.script)]
            is_whole = any(feature[0] == "ending" for feature in taken.reached)
            if len(others) < (_MOST_SHORT_EPISODES if is_whole or kinds == ESSENTIAL else _MOST_EPISODES):
                chosen[:] = [*others, taken]
                wanted.difference_update(taken.reached)
                for feature in taken.reached:
                    worth.pop(feature, None)
                heapq.heappush(queue, (-value, index))


def _best_cut(
    rollout: Rollout, worth: dict[Feature, float], wanted: set[Feature], room: int, overhead: int
) -> tuple[float, int]:
    best, gain = (0.0, 0), 0.0
    for feature, step in rollout.reached.items():
        if step > room:
            break
        if feature in worth:
            gain += worth[feature]
            if feature in wanted:
                best = max(best, (gain / (step + 6 * overhead), step))
    return best
