"""Types, reused arrays, action masks and `info`."""

import datetime
import json
import time
import uuid
from functools import partial
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anarres_adapters.drift.traces import compare_traces, plan_of
from tests.traces.specimens import Chaos, Corridor, corridor, drift, record
from tests.traces.test_summaries import JSON


def seeing(observe):
    return corridor(observe=lambda env: observe(env.position))


def telling(info, base=Corridor):
    def step(env, action):
        return *base.step(env, action)[:4], info(env)

    return type("Telling", (base,), {"step": step, "__module__": __name__})


def said(old, new):
    return [f"{change.rule}: {change.message}" for change in drift(record(old), new)]


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        (lambda x: np.full(2, x, "f8"), lambda x: np.full((1, 2), x, "f8"), "float64[2] → float64[1,2]"),
        (lambda x: np.full(2, x, "f4"), lambda x: np.full(2, x, "f8"), "float32[2] → float64[2]"),
        (lambda x: {"a": np.int8([x])}, lambda x: {"a": np.int64([x])}, "`a` changed: int8[1] → int64[1]"),
        (lambda x: (np.ones(9, "f4"), x), lambda x: (np.ones(9), x), "list float32[9] → list float64[9]"),
        (lambda x: np.array([x, x]), lambda x: [x, x], "int64[2] → list"),
        (int, float, "int → float"),
        (int, np.int64, None),
        (float, np.float32, None),
        (lambda x: (x, 1), lambda x: [x, 1], None),
    ],
)
def test_the_type_of_an_observation(old, new, words):
    found = said(seeing(old), seeing(new))
    assert len(found) == (words is not None)
    assert all(it.startswith("trace-observation: the type of") and it.endswith(words) for it in found)


def test_the_types_of_a_reward_and_of_sizes_that_vary():
    assert said(corridor(pay=lambda env: 0.5), corridor(pay=lambda env: np.float32([0.5]))) == [
        "trace-reward: the type of reward changed: scalar → float32[1]"
    ]
    assert record(seeing(lambda x: np.ones(x + 1)))["types"] == {"observation": "float64[n]"}


@pytest.mark.parametrize("wrap", [lambda it: it, lambda it: {"at": it}, lambda it: (it, 1)])
def test_an_array_that_a_later_step_overwrites(wrap):
    def buffered(hand_out):
        buffer = np.zeros(2)
        return seeing(lambda x: buffer.fill(x) or wrap(hand_out(buffer)))

    [now] = said(buffered(np.copy), buffered(lambda buffer: buffer[:]))
    assert now.startswith("trace-observation: a later step now overwrites the observation")
    [no_longer] = said(buffered(np.asarray), buffered(np.copy))
    assert "no longer overwrites" in no_longer


def test_one_array_that_is_never_written_to_is_as_good_as_a_fresh_one():
    constant = np.full(2, np.nan)
    assert said(seeing(lambda x: constant.copy()), seeing(lambda x: constant)) == []


@pytest.mark.parametrize(
    "masking",
    [lambda mask: telling(lambda env: {"action_mask": mask(env)}), lambda mask: corridor(action_masks=mask)],
    ids=["info", "method"],
)
def test_action_masks(masking):
    def wrapped(mask):
        return lambda: gym.wrappers.TimeLimit(masking(mask)(), 50)

    old = wrapped(lambda env: np.array([True, True, env.position > 0]))
    assert said(old, wrapped(lambda env: np.int8([1, 1, env.position > 0]))) == []
    assert said(old, wrapped(lambda env: [np.True_, True, env.position > 0])) == []
    [changed] = said(old, wrapped(lambda env: np.array([True, True, env.position > 1])))
    assert changed.startswith("trace-action-mask: the action mask is different in an episode with seed")
    assert "is absent from" in said(old, partial(Corridor, limit=50))[0]


def facts(env):
    return {
        "cost": 0.0,
        "x": env.age / 7,
        "is_success": env.age == 9,
        "sim": {"time": env.age, "why": "wall"},
    }


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda env: {"cost": float(env.age == 100)}, "info `cost` is different in an episode with seed 3"),
        (lambda env: {"x": env.age / 7.05, "is_success": env.age == 10}, "info `is_success`, info `x` are"),
        (lambda env: {"sim": {"time": env.age, "why": "pit"}}, "info `sim.why` is different"),
        (lambda env: {"sim": {"why": "wall"}}, "info `sim.time` is absent from"),
        (lambda env: {"x": np.float32(env.age) * (1 / 7), "cost": 0, "new": 1}, None),
        (lambda env: {"is_success": np.bool_(env.age == 9)}, None),
    ],
)
def test_info(edit, words):
    found = said(telling(facts), telling(lambda env: facts(env) | edit(env)))
    assert len(found) == (words is not None)
    assert all(it.startswith(f"trace-info: {words}") for it in found)


def test_info_that_would_differ_elsewhere_is_left_out_and_the_rest_is_traced():
    def info(env):
        started = time.monotonic_ns()
        return {
            "kept": env.age,
            "took": (time.monotonic_ns() - started) / 1e9,
            "elapsed": round((time.monotonic_ns() - started) / 1e9),
            "stamp": int(time.time()) // 1000,
            "born": datetime.date.today().toordinal(),
            "when": str(datetime.date.today()),
            "where": Path.cwd(),
            "device": "cpu",
            "frame": np.zeros((64, 64, 3)),
            uuid.uuid4().hex: 1,
        }

    assert list(record(telling(info))["totals"]) == ["info.kept"]


def test_info_that_magnifies_rounding_errors_is_left_out():
    committed = record(telling(lambda env: {"x": env.x, "digits": env.x * 1e6 % 1}, Chaos))
    assert list(committed["totals"]) == ["info.x"]


def test_another_ending_is_not_also_blamed_on_info():
    [found] = said(partial(telling(facts), limit=9), partial(telling(facts), limit=12))
    assert found.startswith("trace-ending")


def test_details_add_a_line_for_each_key_and_not_for_each_step():
    assert len(json.dumps(record(telling(facts)))) - len(json.dumps(record(Corridor))) < 300


TOLD = record(telling(facts))


@given(st.sampled_from(["types", "reused", "totals"]), JSON)
def test_damaged_details_never_crash(key, value):
    damaged = TOLD | {key: value}
    rules = [change.rule for change in compare_traces(damaged, TOLD)]
    assert plan_of(damaged) or rules == ["trace-incomparable"]
