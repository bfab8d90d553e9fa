"""Finding episodes that reach rare rewards, endings and branches.

The search goes back to a landmark that has seldom been seen, by replaying the shortest known way there, and
wanders on. It needs nothing of an environment but `reset` and `step`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import count, islice, repeat
from typing import Any, NamedTuple

from anarres_adapters.actions import stream
from anarres_adapters.errors import AnarresError
from anarres_adapters.tracing.coverage import Coverage
from anarres_adapters.tracing.episode import UNFINISHED, Script
from anarres_adapters.tracing.landmarks import HORIZON, Landmark, Surveyor
from anarres_adapters.tracing.pace import Pace, Stopwatch
from anarres_adapters.tracing.player import Player
from anarres_adapters.tracing.repertoire import wander

_MOST_STEPS = 16_000
_MOST_SECONDS = 0.8
_DRY_SPELL = 2_000  # steps without a new landmark, after which there seems to be nothing left
_PATIENCE = 12  # the same, for one walk
_LONGEST = 1_100
_HABITS = (0.0, 0.5, 0.8, 0.95)
_CHEAP_TO_WATCH = 300  # events a step
_LEADING = frozenset(("place", "level", "branch", "reward", "payoff"))


class Walk(NamedTuple):
    script: Script
    reached: dict[Landmark, int]
    """The step at which each landmark first came, in that order."""
    watched: bool
    """Whether `reached` holds the branches."""

    def until(self, step: int) -> "Walk":
        reached = {landmark: first for landmark, first in self.reached.items() if first <= step}
        return Walk(self.script.until(step), reached, self.watched)


class Search:
    def __init__(self, player: Player, pace: Pace, opening: Sequence[Script]) -> None:
        self.walks: list[Walk] = []
        """Each reached some landmark sooner than any before it."""
        self._player, self._pace = player, pace
        self._surveyor, self._coverage = Surveyor(player), Coverage(player.env)
        self._draw = stream("search")
        self._soonest: dict[Landmark, int] = {}
        self._ways: dict[Landmark, tuple[Walk, int]] = {}
        self._visits: dict[Landmark, int] = {}
        self._leads: list[Landmark] = []
        self._effect = {
            word: [1, 1] for word in player.repertoire.words
        }  # steps that changed anything, steps
        self._steps = self._last_news = 0
        self._calibrate(opening)
        self._watching = self._is_cheap_to_watch(opening[0])

    def follow(self, script: Script, watch: bool = False) -> Walk:
        return self._walk(script.seed, script.actions, watch=watch or self._watching)

    def follow_policy(self, policy: Callable[[Any], Any]) -> None:
        longest = min(_LONGEST, self._pace.steps(16))
        for seed in range(3):
            self._walk(seed, islice(self._chosen_by(policy), longest), watch=self._watching)
            if self._steps > longest:
                break

    def explore(self) -> None:
        watch, first_step, words = Stopwatch(), self._steps, list(self._effect)
        self._endure(words)
        held = (Script(0, (word,) * 64) for word in (words if len(words) <= 8 else words[-8:]))
        self._last_news = self._steps
        for turn in count():
            spent, dry = self._steps - first_step, self._steps - self._last_news
            if spent > _MOST_STEPS or dry > _DRY_SPELL or watch.seconds > _MOST_SECONDS:
                return
            habit = _HABITS[int(self._draw() * len(_HABITS))]
            weights = [changed / tried + 0.02 for changed, tried in self._effect.values()]
            onward = wander(words, f"search/{turn}", habit, weights)
            if turn % 2 and (script := next(held, None)):
                self._walk(script.seed, script.actions, watch=self._watching, patience=_PATIENCE)
            elif turn % 8 == 0 or not self._leads:  # another seed may start elsewhere, or have other luck
                self._walk(4 + turn // 8, onward, watch=self._watching, patience=_PATIENCE)
            else:
                way = self._seldom_seen()
                self._walk(way.script.seed, onward, watch=way.watched, patience=_PATIENCE, after=way)

    def _endure(self, words: list[str]) -> None:
        """Do as little as possible for long, to find an ending that only time brings."""
        calmest = min(words, key=lambda word: self._effect[word][0] / self._effect[word][1])
        limit = getattr(getattr(self._player.env, "spec", None), "max_episode_steps", None)
        if self._pace.steps() >= HORIZON:
            length = min(HORIZON if limit else _LONGEST, self._pace.steps(3))
            self._walk(0, repeat("noop" if "noop" in words else calmest, length), watch=self._watching)

    def _seldom_seen(self) -> Walk:
        def cost(lead: Landmark) -> float:
            walk, step = self._ways[lead]
            # A maze is only got through by staying with it, so the first seed is preferred.
            return self._visits[lead] * (_PATIENCE + step) ** 0.5 * (3 if walk.script.seed else 1)

        drawn = [self._leads[int(self._draw() * len(self._leads))] for _ in range(48)]
        lead = min([*drawn, *self._leads[-4:]], key=cost)
        self._visits[lead] += 2
        walk, step = self._ways[lead]
        return walk.until(step)

    def _walk(
        self, seed: int, words: Iterable[str], watch: bool, patience: int = 0, after: Walk | None = None
    ) -> Walk:
        """Play `words`, from the reset or from the end of `after`; with `patience`, only while there is news."""
        player, reached = self._player, dict(after.reached) if after else {}
        if after:
            player.play(after.script)
            self._surveyor.resume()
        else:
            self._note(player.reset, seed, watch, reached)
        began, idle = len(player.actions), 0
        longest = min(HORIZON, self._pace.steps(2)) if patience else _LONGEST
        for word in islice(words, max(0, longest - began)) if player.ending == UNFINISHED else ():
            idle = 0 if self._note(player.step, word, watch, reached) else idle + 1
            if word in self._effect:
                self._effect[word][0] += self._surveyor.changed
                self._effect[word][1] += 1
            if player.ending != UNFINISHED or 0 < patience + began // 2 * bool(patience) <= idle:
                break
        self._steps += len(player.actions) + 1
        walk = Walk(player.script, reached, watch)
        self._keep(walk)
        return walk

    def _note(self, act: Callable[[Any], None], what: Any, watch: bool, reached: dict[Landmark, int]) -> bool:
        """Reset or step, add its landmarks to `reached`, and say whether one of them is worth coming back to."""
        found: list[Landmark] = []
        if watch:
            found = [("branch", branch) for branch in sorted(self._coverage.during(act, what))]
        else:
            act(what)
        step, visits, news = len(self._player.actions), self._visits, False
        for landmark in found + self._surveyor.landmarks():
            reached.setdefault(landmark, step)
            if landmark[0] in _LEADING:
                news |= landmark not in visits and landmark[0] != "place"
                visits[landmark] = visits.get(landmark, 0) + 1
        return news

    def _keep(self, walk: Walk) -> None:
        sooner = [pair for pair in walk.reached.items() if pair[1] < self._soonest.get(pair[0], _LONGEST + 1)]
        last = len(walk.script.actions) - (self._player.ending != UNFINISHED)
        if sooner:
            self.walks.append(walk)
        for landmark, step in sooner:
            if (
                landmark not in self._soonest
                and landmark[0] != "start"
                and landmark[1:2] != (walk.script.seed or -1,)
            ):
                self._last_news = self._steps
            self._soonest[landmark] = step
            if landmark[0] in _LEADING and step <= min(last, HORIZON - 1):
                if landmark not in self._ways:
                    self._leads.append(landmark)
                self._ways[landmark] = walk, step

    def _chosen_by(self, policy: Callable[[Any], Any]) -> Iterator[str]:
        while True:
            try:
                yield self._player.repertoire.word(policy(self._player.observation))
            except Exception as error:
                raise AnarresError(
                    f"the oracle policy gave no usable action ({type(error).__name__}: {error}); "
                    "fix it, or take `--oracle` out of the environment's `qualify` setting"
                ) from error

    def _calibrate(self, opening: Sequence[Script]) -> None:
        player = self._player
        for script in opening[:3]:
            player.reset(script.seed)
            self._surveyor.calibrate()
            for word in script.actions[: self._pace.steps() // 4]:
                if player.ending == UNFINISHED:
                    player.step(word)
                    self._surveyor.calibrate()

    def _is_cheap_to_watch(self, script: Script) -> bool:
        self._player.reset(script.seed)
        self._coverage.during(self._player.step, self._player.repertoire.words[0])
        return self._coverage.events <= _CHEAP_TO_WATCH
