"""The default plan: the first episodes that an environment plays, before anything is known of it."""

from itertools import islice
from statistics import median_low
from typing import NamedTuple

from anarres_adapters.traces.episode import UNFINISHED, Episode
from anarres_adapters.traces.player import Player, Subject
from anarres_adapters.traces.search.action_set import wander
from anarres_adapters.traces.search.step_budget import Pace, Stopwatch

_EPISODES = ((24, 0.0), (24, 0.7), (32, 0.9), (120, 0.5))
"""The most steps, and the chance that an action is the same as the last."""


class Opening(NamedTuple):
    episodes: list[Episode]
    pace: Pace


def play_opening(subject: Subject) -> Opening:
    resets: list[float] = []
    steps: list[float] = []
    episodes, pace = [], Pace(0.0, 0.0)
    with Player(subject) as player:
        for seed, (length, habit) in enumerate(_EPISODES):
            room = pace.steps() - len(steps) - seed * pace.episode
            if room <= 0:
                break
            watch = Stopwatch()
            player.reset(seed)
            resets.append(watch.seconds)
            for word in islice(wander(player.repertoire.words, f"opening/{seed}", habit), min(length, room)):
                if player.ending != UNFINISHED or len(steps) >= pace.steps():
                    break
                watch = Stopwatch()
                player.step(word)
                steps.append(watch.seconds)
                pace = Pace(min(resets), median_low(steps))  # the first calls may import or compile
            episodes.append(player.episode(player.script))
    return Opening(episodes, pace)
