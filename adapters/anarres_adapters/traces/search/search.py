"""Finding episodes that reach rare rewards, endings and branches.

The search goes back to a landmark that has seldom been seen, by replaying the shortest known way there, and
wanders on. It needs nothing of an environment but `reset` and `step`.
"""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from itertools import count, islice, repeat
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.policies.policy import Policy
from anarres_adapters.traces.episode import UNFINISHED, Script
from anarres_adapters.traces.player import Player
from anarres_adapters.traces.search.action_set import wander
from anarres_adapters.traces.search.archive import Atlas, Walk
from anarres_adapters.traces.search.coverage import Coverage
from anarres_adapters.traces.search.features import FEW_ACTIONS, HORIZON, Landmark, Surveyor
from anarres_adapters.traces.search.step_budget import Pace, Stopwatch

# The effort to spend, which doubles while no positive reward or no termination has been found.
_STEPS = 8_000
_SECONDS = 0.4
_DRY_SPELL = 1_500  # steps without a new landmark, after which there seems to be nothing left
_PATIENCE = 16  # the same, for one walk
_LONGEST = 1_100
_HABITS = (0.0, 0.5, 0.8, 0.95, 0.98)
_CHEAP_TO_WATCH = 300  # events a step


class Search:
    def __init__(self, player: Player, pace: Pace, opening: Sequence[Script]) -> None:
        self._player, self._pace = player, pace
        self._surveyor, self._coverage = Surveyor(player), Coverage(player.env)
        self._atlas = Atlas(player.repertoire.words)
        self._steps = self._last_news = 0
        self._calibrate(opening)
        self._watching = not pace.slow and self._is_cheap_to_watch()

    @property
    def walks(self) -> list[Walk]:
        return self._atlas.walks

    def follow(self, script: Script, watch: bool = False) -> Walk:
        return self._walk(script.seed, script.actions, watch=watch)

    def follow_policy(self, policy: Policy) -> None:
        longest = min(_LONGEST, self._pace.steps(16))
        for seed in range(3):
            with closing(self._chosen_by(policy, seed)) as words:
                self._walk(seed, islice(words, longest))
            if self._steps > longest:
                break

    def explore(self) -> None:
        self._endure()
        watch, first_step, self._last_news = Stopwatch(), self._steps, self._steps
        held = iter(self._atlas.words[-8:])
        for turn in count():
            effort = 1 if self._atlas.has_won() else 2
            if (
                self._steps - first_step > effort * _STEPS
                or self._steps - self._last_news > effort * _DRY_SPELL
                or watch.seconds > effort * _SECONDS * (5 if self._pace.fast else 1)
            ):
                break
            if turn % 2 == 0 and (word := next(held, None)):
                self._walk(0, repeat(word), patient=False)
            elif turn % 8 != 1 and (way := self._atlas.seldom_seen()):
                self._walk(way.script.seed, self._onward(turn), patient=False, after=self._shortened(way))
            else:  # another seed may start elsewhere, or have other luck
                self._walk(4 + turn // 8, self._onward(turn), patient=False)
        for way in self._atlas.essential_ways():
            self._shortened(way)

    def _onward(self, turn: int) -> Iterator[str]:
        atlas = self._atlas
        if self._surveyor.exact and len(atlas.words) <= FEW_ACTIONS and turn % 5:
            return (atlas.curious(self._surveyor.place) for _ in count())
        habit = _HABITS[int(atlas.draw() * len(_HABITS))]
        return wander(atlas.words, f"search/{turn}", habit, atlas.liveliness())

    def _shortened(self, way: Walk) -> Walk:
        """`way` without its loops, if that ends at the same place."""
        shortcut = way.without_loops()
        if self._surveyor.exact and 0 < len(shortcut.actions) < 0.6 * len(way.script.actions) - 4:
            walk = self.follow(shortcut)
            if walk.places[-1] == way.places[-1]:
                return walk
        return way

    def _endure(self) -> None:
        """Do as little as possible for long, to find an ending that only time brings."""
        words = self._atlas.words
        calmest = "noop" if "noop" in words else min(zip(self._atlas.liveliness(), words, strict=True))[1]
        # A registered limit stands in the lock file by itself.
        limit = getattr(getattr(self._player.env, "spec", None), "max_episode_steps", None)
        if not self._pace.slow:
            self._walk(0, repeat(calmest, min(HORIZON if limit else _LONGEST, self._pace.steps(3))))

    def _walk(
        self,
        seed: int,
        words: Iterable[str],
        watch: bool = False,
        patient: bool = True,
        after: Walk | None = None,
    ) -> Walk:
        """Play `words` from the reset, or from the end of `after`. Unless `patient`, stop when news does."""
        player, surveyor, watch = self._player, self._surveyor, watch or self._watching
        reached, places = (dict(after.reached), list(after.places)) if after else ({}, [])
        if after and player.script != after.script:
            player.play(after.script)
            surveyor.resume()
        elif not after:
            self._note(player.reset, seed, watch, reached)
            places.append(surveyor.place)
        began, idle = len(player.actions), 0
        longest = _LONGEST if patient else min(HORIZON, self._pace.steps(2))
        for word in islice(words, max(0, longest - began)) if player.ending == UNFINISHED else ():
            idle = 0 if self._note(player.step, word, watch, reached) else idle + 1
            self._atlas.travel(places[-1], word, surveyor.place, surveyor.changed)
            places.append(surveyor.place)
            # The longer the way here was, the more it pays to go on.
            if player.ending != UNFINISHED or (not patient and idle >= _PATIENCE + began):
                break
        self._steps += len(player.actions) + 1
        walk = Walk(player.script, reached, tuple(places), watch)
        if self._atlas.keep(walk, ended=player.ending != UNFINISHED):
            self._last_news = self._steps
        return walk

    def _note(self, act: Callable[[Any], None], what: Any, watch: bool, reached: dict[Landmark, int]) -> bool:
        """Reset or step, add its landmarks to `reached`, and say whether one is news."""
        found: list[Landmark] = []
        if watch:
            found = [("branch", branch) for branch in sorted(self._coverage.during(act, what))]
        else:
            act(what)
        found += self._surveyor.landmarks()
        step = len(self._player.actions)
        for landmark in found:
            reached.setdefault(landmark, step)
        return self._atlas.visit(found)

    def _chosen_by(self, policy: Policy, seed: int) -> Generator[str, None, None]:
        """The actions of one episode, which ends for the policy when this is closed."""
        player = self._player
        try:
            policy.env = player.env
            policy.begin(0, seed)
            with suppress(GeneratorExit):
                while True:
                    word = player.repertoire.word(policy.act((0,), (player.observation,))[0])
                    player.repertoire.action(word)
                    yield word
            policy.end(0)
        except Exception as error:
            raise AnarresError(
                f"the oracle policy gave no usable action ({type(error).__name__}: {error}); "
                "fix it, or take `--oracle` out of the environment's `qualify` setting"
            ) from error

    def _calibrate(self, opening: Sequence[Script]) -> None:
        player = self._player
        for script in opening[: 1 if self._pace.slow else 3]:
            player.reset(script.seed)
            self._surveyor.calibrate()
            for word in script.actions[: max(2, self._pace.steps() // 4)]:
                if player.ending == UNFINISHED:
                    player.step(word)
                    self._surveyor.calibrate()

    def _is_cheap_to_watch(self) -> bool:
        self._player.reset(0)
        self._coverage.during(self._player.step, self._atlas.words[0])
        return self._coverage.events <= _CHEAP_TO_WATCH
