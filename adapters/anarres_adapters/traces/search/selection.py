"""Choosing the few walks, each cut short, that hold the most landmarks for their steps."""

import heapq
from collections import Counter
from collections.abc import Sequence

from anarres_adapters.traces.search.archive import Walk
from anarres_adapters.traces.search.features import BY_NUMBER, ESSENTIAL, WORTH, Landmark
from anarres_adapters.traces.search.step_budget import Pace

_MOST_EPISODES = 12
_VERY_MOST_EPISODES = 40  # for essential landmarks, and for episodes as short as a bandit's
_AFTERMATH = 3  # steps kept after the last landmark, for its effects to show
_ESSENTIAL_REPLAYS = 3  # an essential landmark is worth a trace this many times the usual length


def select(walks: Sequence[Walk], pace: Pace, replays: float = 1) -> list[Walk]:
    """Essential landmarks first; then the others, until the trace is as long as so many `replays`."""
    worth = _worth({landmark for walk in walks for landmark in walk.reached})
    chosen: list[Walk] = []
    for kinds, room in (
        (("ending", "payoff"), pace.steps(max(replays, _ESSENTIAL_REPLAYS))),
        (ESSENTIAL, pace.steps(2 * replays)),
        (tuple(WORTH), pace.steps(replays)),
    ):
        _fill(chosen, walks, worth, kinds, room, pace)
    return sorted(chosen, key=lambda walk: (walk.script.seed, len(walk.script.actions)))


def _worth(landmarks: set[Landmark]) -> dict[Landmark, float]:
    def group(landmark: Landmark) -> Landmark:
        return landmark[: 2 if landmark[0] in BY_NUMBER else 1]

    crowd, worth = Counter(map(group, landmarks)), {}
    for landmark in landmarks:
        each, many = WORTH[landmark[0]]
        if each:
            worth[landmark] = each * min(1.0, many / crowd[group(landmark)])
    return worth


def _fill(
    chosen: list[Walk],
    walks: Sequence[Walk],
    worth: dict[Landmark, float],
    kinds: tuple[str, ...],
    room: int,
    pace: Pace,
) -> None:
    """Greedy set cover. A walk's value only falls as others are taken, so most need no second look."""
    wanted = {landmark for landmark in worth if landmark[0] in kinds}
    queue = [
        (-float("inf"), index) for index, walk in enumerate(walks) if not wanted.isdisjoint(walk.reached)
    ]
    while queue and wanted:
        _, index = heapq.heappop(queue)
        # One long wait for an ending must not crowd out all the rest.
        spent = sum(min(len(walk.script.actions), room // 2) + pace.episode for walk in chosen)
        value, step = _best_cut(walks[index], worth, wanted, room - spent, pace.episode)
        if value and queue and -value > queue[0][0]:
            heapq.heappush(queue, (-value, index))
        elif value:
            taken = walks[index].until(step + _AFTERMATH)
            others = [walk for walk in chosen if not taken.script.begins_with(walk.script)]
            is_whole = any(landmark[0] == "ending" for landmark in taken.reached)
            if len(others) < (_VERY_MOST_EPISODES if is_whole or kinds == ESSENTIAL else _MOST_EPISODES):
                chosen[:] = [*others, taken]
                wanted.difference_update(taken.reached)
                for landmark in taken.reached:
                    worth.pop(landmark, None)
                heapq.heappush(queue, (-value, index))


def _best_cut(
    walk: Walk, worth: dict[Landmark, float], wanted: set[Landmark], room: int, overhead: int
) -> tuple[float, int]:
    best, gain = (0.0, 0), 0.0
    for landmark, step in walk.reached.items():
        if step > room:
            break
        if landmark in worth:
            gain += worth[landmark]
            if landmark in wanted:
                best = max(best, (gain / (step + 6 * overhead), step))
    return best
