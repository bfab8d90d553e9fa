"""What the search has learnt of an environment, and where it should go next."""

from bisect import bisect
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import accumulate
from typing import NamedTuple

from anarres_adapters.spaces.sampling import stream
from anarres_adapters.traces.episode import Script
from anarres_adapters.traces.search.features import ESSENTIAL, HORIZON, Landmark

_LEADING = {"place": 0, "spot": 1, "level": 2, "branch": 2, "reward": 2, "payoff": 2}
"""The kinds of landmark worth going back to, in pools, so that the many places do not drown the rest."""
_CONTENDERS = 32


class Walk(NamedTuple):
    script: Script
    reached: dict[Landmark, int]
    """The step at which each landmark first came, in that order."""
    places: tuple[int, ...]
    """Where it was after the reset and after each step."""
    watched: bool
    """Whether `reached` holds the branches."""

    def until(self, step: int) -> "Walk":
        reached = {landmark: first for landmark, first in self.reached.items() if first <= step}
        return Walk(self.script.until(step), reached, self.places[: step + 1], self.watched)

    def without_loops(self) -> Script:
        """A shortcut to try: it leads to the same place only if a place is all of the state."""
        last_visit = {place: step for step, place in enumerate(self.places[: len(self.script.actions)])}
        actions, step = [], 0
        while step < len(self.script.actions):
            step = last_visit[self.places[step]]
            actions.append(self.script.actions[step])
            step += 1
        return Script(self.script.seed, tuple(actions))


class Atlas:
    def __init__(self, words: Sequence[str]) -> None:
        self.walks: list[Walk] = []
        """Each reached some landmark sooner than any before it."""
        self.words = words
        self.draw = stream("search")
        self._ways: dict[Landmark, tuple[Walk, int]] = {}
        self._pools: list[list[Landmark]] = [[], [], []]
        self._visits: Counter[Landmark] = Counter()
        self._arrivals: Counter[int] = Counter()
        self._roads: dict[int, dict[str, int]] = {}
        self._tried, self._changed = Counter(words), Counter(words)

    def visit(self, landmarks: Iterable[Landmark]) -> bool:
        """Count them, and say whether one is new."""
        news, visits = False, self._visits
        for landmark in landmarks:
            if landmark[0] in _LEADING:
                visits[landmark] = seen = visits.get(landmark, 0) + 1
                news = news or (seen == 1 and landmark[0] != "place")
        return news

    def travel(self, origin: int, word: str, destination: int, changed: bool) -> None:
        self._roads.setdefault(origin, {})[word] = destination
        self._arrivals[destination] += 1
        self._tried[word] += 1
        self._changed[word] += changed

    def keep(self, walk: Walk, ended: bool) -> bool:
        """Remember the ways that `walk` shortens, and say whether it found more than another seed's start."""
        news, useful = False, False
        open_until = min(len(walk.script.actions) - ended, HORIZON - 1)
        for landmark, step in walk.reached.items():
            way = self._ways.get(landmark)
            if way is None:
                news |= not walk.script.seed or landmark[0] not in ("start", "place", "spot", "move", "stay")
                if landmark[0] in _LEADING and step <= open_until:
                    self._pools[_LEADING[landmark[0]]].append(landmark)
            if way is None or step < way[1]:
                self._ways[landmark] = walk, step
                useful |= landmark[0] not in ("place", "spot")
        if useful:
            self.walks.append(walk)
        return news

    def has_won(self) -> bool:
        ended = any(("ending", "terminated", sign) in self._ways for sign in (-1, 0, 1))
        return ended and ("payoff", 1) in self._ways

    def essential_ways(self) -> list[Walk]:
        ways = {
            (id(walk), step): (walk, step)
            for mark, (walk, step) in self._ways.items()
            if mark[0] in ESSENTIAL
        }
        return [walk.until(step) for walk, step in ways.values()]

    def seldom_seen(self) -> Walk | None:
        """The way to a landmark that is little visited and not far."""

        def cost(lead: Landmark) -> float:
            walk, step = self._ways[lead]
            # A maze is only got through by staying with it, so the first seed is preferred.
            return float(self._visits[lead] * (12 + step) ** 0.25 * (4 if walk.script.seed else 1))

        pool = self._pools[int(self.draw() * len(self._pools))]
        if not pool:
            return None
        drawn = [pool[int(self.draw() * len(pool))] for _ in range(_CONTENDERS)]
        lead = min([*drawn, *pool[-8:]], key=cost)
        self._visits[lead] += 2
        walk, step = self._ways[lead]
        # Some way short of it at times: the landmark itself may be past saving.
        return walk.until(step - int(self.draw() * min(step, 12)) * (self.draw() < 0.3))

    def liveliness(self) -> list[float]:
        """For each word, the share of its steps that changed anything."""
        return [self._changed[word] / self._tried[word] + 0.02 for word in self.words]

    def curious(self, place: int) -> str:
        """A word that is untried here, or that led somewhere little visited."""
        roads = self._roads.get(place, {})
        weights = (
            0.3 + lively
            if word not in roads
            else (0.01 if roads[word] == place else 1) / self._arrivals[roads[word]] ** 2
            for word, lively in zip(self.words, self.liveliness(), strict=True)
        )
        ladder = list(accumulate(weights))
        return self.words[bisect(ladder, self.draw() * ladder[-1], hi=len(ladder) - 1)]
