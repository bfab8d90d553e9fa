import dataclasses
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from anarres_adapters.traces.episode import pack, unpack
from anarres_adapters.traces.summary import observed, summary


@dataclasses.dataclass
class Pose:
    x: float


def test_words_never_move():
    """Users' lock files hold them."""
    values = [
        3,
        (3, 0, True),
        0.1234567,
        np.float32([1, -2.5]),
        np.arange(99.0),
        np.arange(9),
        "é",
        {"a": [1, 0.5]},
    ]
    assert [summary(value) for value in values] == [
        "3",
        "3,0,1",
        "0.123457",
        "~2.57778",
        "~-7.79332",
        "#EidP",
        "#E232",
        "~0.43381#YxFR",
    ]


@pytest.mark.parametrize("size", [2, 40, 400, 30_000])
@pytest.mark.parametrize("dtype", [np.float32, np.int64, np.uint8])
def test_a_swap_that_keeps_the_sum_shows(size, dtype):
    values = np.zeros(size, dtype)
    values[0] = 1
    assert summary(values) != summary(values[::-1])


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.arange(9, dtype=np.int32), np.arange(9, dtype=np.int64)),
        (np.arange(12).reshape(3, 4).T, np.arange(12).reshape(3, 4).T.copy()),
        ({"a": 1, "b": [2.0]}, {"b": [2.0], "a": 1}),
        ((np.int64(1), True), [1, 1]),
        (np.longdouble(0.5), np.array(0.5, np.longdouble)),
        (0.0, -0.0),
        (object(), object()),
    ],
)
def test_what_is_no_behaviour_does_not_show(one, other):
    assert summary(one) == summary(other)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (np.array([np.nan, 1.0]), np.array([1.0, np.nan])),
        (np.array([np.inf] * 99), np.array([-np.inf] * 99)),
        (np.array([np.nan] * 9), np.zeros(9)),
        (["ab", "c"], ["a", "bc"]),
        ([[1], [2, 3]], [[1, 2], [3]]),
        (Pose(1.0), Pose(2.0)),
        ({"a", "b"}, {"a", "c"}),
        (np.array([1j, 2]), np.array([2j, 2])),
        (None, "None"),
    ],
)
def test_different_values_get_different_words(one, other):
    assert summary(one) != summary(other)


JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
    max_leaves=12,
)


@given(st.lists(JSON, max_size=4))
def test_any_json_gives_words_that_pack_and_unpack(values):
    words = [word for value in values for word in observed(value).values()]
    assert unpack(pack(words)) == words


def test_a_value_that_holds_itself_ends():
    loop = []
    loop.append(loop)
    assert summary(loop).startswith("#")


def test_plain_values_are_traced_and_compared_without_numpy():
    program = """
import sys
sys.modules["numpy"] = sys.modules["gymnasium"] = None
from anarres_adapters.api.env import Env, Step
from anarres_adapters.drift.traces import compare_traces, plan_of
from anarres_adapters.traces.action_set import ActionSet
from anarres_adapters.traces.trace import trace

class Moves(ActionSet):
    tokens = ["left", "right"]
    decode = encode = staticmethod(str)

class Echo(Env):
    def __init__(self, gain): self.gain = gain
    def reset(self, task): return Step({"text": "", "scores": [0.0, 1]}, {})
    def step(self, action):
        seen = {"text": action, "scores": [self.gain * len(action), 1]}
        return Step(seen, {"agent": None}, action == "left")
    def close(self): pass

def record(gain, plan):
    return trace(lambda: Echo(gain), plan=plan, search=not plan, deadline=None, action_set=Moves())

old = record(0.5, None)
print([change.message for gain in (0.5, 0.6) for change in compare_traces(old, record(gain, plan_of(old)))])
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.stdout.startswith("['observation `scores` first differs at step 1 "), done.stderr
