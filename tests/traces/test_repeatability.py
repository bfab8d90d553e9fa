import itertools
import os
import random
import time
from functools import partial
from time import perf_counter

import numpy as np
import pytest
from gymnasium import spaces
from numpy.random import default_rng

from anarres_adapters.drift.traces import plan_of, remarks
from tests.traces.specimens import Corridor, corridor, drift, record


def owning(generator, pay):
    def initialise(env, length=5):
        Corridor.__init__(env, length)
        env.own = generator()

    return corridor(__init__=initialise, pay=pay)


COUNTER = itertools.count()
UNREPEATABLE = {
    "noise": corridor(pay=lambda env: os.urandom(1)[0]),
    "late noise": corridor(pay=lambda env: os.urandom(1)[0] * (env.age > 60)),
    "a counter that instances share": corridor(pay=lambda env: next(COUNTER)),
    "the date": corridor(pay=lambda env: time.time() // 86_400 % 7),
    "the time since it was built": owning(perf_counter, lambda env: round(perf_counter() - env.own)),
    "noise beside a generator": owning(random.Random, lambda env: env.own.random() + os.urandom(1)[0]),
    "the system's generator": owning(random.SystemRandom, lambda env: env.own.random()),
}
for specimen in UNREPEATABLE.values():
    specimen.__module__ = __name__


@pytest.mark.parametrize("search", [False, True])
@pytest.mark.parametrize("name", UNREPEATABLE)
def test_what_was_never_repeatable_is_untraced_and_never_fails(name, search):
    make = UNREPEATABLE[name]
    committed = record(make, search=search)
    assert [(remark.severity, remark.rule) for remark in remarks(committed)] == [("info", "untraced")]
    assert {change.severity for _ in range(3) for change in drift(committed, make)} <= {"info"}


SHARED = np.random.default_rng()


class Wind:
    def __init__(self):
        self.sources = [np.random.RandomState()]

    def random(self):
        return self.sources[0].rand()


def drawing(env):
    return env.own.random()


UNSEEDED = {
    "random": (random.Random, drawing),
    "NumPy": (np.random.default_rng, drawing),
    "a helper's": (Wind, drawing),
    "the module's": (dict, lambda env: SHARED.random()),
    "drawn from once, when built": (lambda: default_rng().random(), lambda env: env.own),
    "new at each step": (dict, lambda env: np.random.default_rng().random()),
    "a space's": (partial(spaces.Discrete, 99), lambda env: env.own.sample()),
    "a rare event": (random.Random, lambda env: 1 + (env.own.random() < 1e-7)),
    "a rare event from NumPy": (np.random.default_rng, lambda env: 1 + (env.own.random() < 1e-7)),
}


@pytest.mark.parametrize("name", UNSEEDED)
def test_accept_seeds_a_generator_of_its_own(name):
    generator, pay = UNSEEDED[name]
    make, flipped = owning(generator, pay), owning(generator, lambda env: -pay(env))
    make.__module__ = flipped.__module__ = __name__
    untraced = record(make)
    assert "untraced" in untraced and drift(untraced, make) == []
    committed = record(make, search=True)
    assert "trace-own-random" in [remark.rule for remark in remarks(committed)]
    assert record(make, plan=plan_of(committed)) == committed
    assert [change.rule for change in drift(committed, flipped)] == ["trace-reward"]
    assert random.Random().random() != random.Random().random() and default_rng is np.random.default_rng


def test_the_seeds_that_stored_traces_depend_on_stay_as_they_are():
    episode = {
        "seed": 3,
        "actions": "0*2",
        "observation": "0*3",
        "reward": "- 1.40284 0.962306",
        "ending": "unfinished",
    }
    stored = {"version": 2, "own_random": True, "episodes": [episode]}

    def pay(env):
        return env.own.random() + random.Random().random()

    assert drift(stored, owning(random.Random, pay)) == []


def test_a_seed_in_the_code_is_still_behaviour():
    committed = record(owning(partial(random.Random, 1), drawing), search=True)
    assert drift(committed, owning(partial(random.Random, 2), drawing))


def test_a_generator_of_its_own_is_fine_if_seeded_or_unused():
    assert "episodes" in record(owning(partial(random.Random, 1), lambda env: env.own.random()))
    assert "episodes" in record(owning(random.Random, lambda env: 1.0))


@pytest.mark.parametrize("draw", [random.random, np.random.rand, random.SystemRandom().random])
def test_what_stops_being_repeatable_is_told_so(draw):
    [change] = drift(record(Corridor), corridor(pay=lambda env: draw() * (env.age > 50)))
    assert (change.severity, change.rule) == ("behavior", "trace-unrepeatable")


@pytest.mark.parametrize("draw", [random.random, np.random.rand])
def test_the_global_generators_are_seeded_so_that_their_users_are_still_checked(draw):
    committed = record(corridor(pay=lambda env: draw()))
    assert "trace-global-random" in [remark.rule for remark in remarks(committed)]
    assert record(corridor(pay=lambda env: draw()), plan=plan_of(committed)) == committed
    assert drift(committed, corridor(pay=lambda env: -draw()))[0].rule == "trace-reward"


def test_one_fluke_in_a_replay_fails_nothing():
    calls = itertools.count()
    assert drift(record(Corridor), corridor(pay=lambda env: next(calls) == 5)) == []


def test_a_first_instance_unlike_the_later_ones_is_untraced():
    """A search would record a later instance, and every check would meet the first."""
    instances = itertools.count()
    assert "untraced" in record(owning(partial(next, instances), lambda env: min(env.own, 1)), search=True)
