from collections import Counter

import numpy as np
import pytest
from gymnasium import spaces

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.spaces.sampling import noop, sampler, stream
from anarres_adapters.traces.action_set import SpaceActions
from anarres_adapters.traces.summary import summary

BOX = spaces.Box(-1, 2, (2, 3))
LARGEST = np.finfo(np.float64).max
WRITABLE = [
    spaces.Discrete(3, start=-5),
    spaces.Discrete(10**9),
    BOX,
    spaces.Box(0.5, 1, ()),
    spaces.Box(0, 1, (0,)),
    spaces.Box(np.array([-np.inf, 3, -np.inf, 2]), np.array([np.inf, np.inf, -4, 2]), dtype=np.float64),
    spaces.Box(-LARGEST, LARGEST, (2,), np.float64),
    spaces.Box(0, 255, (4,), np.uint8),
    spaces.Box(-np.inf, np.inf, (2,), np.int64),
    spaces.Box(0, 1, (3,), np.bool_),
    spaces.MultiDiscrete([[2, 3], [4, 5]], start=[[1, -1], [0, 7]]),
    spaces.MultiBinary([2, 2]),
    spaces.Text(6, min_length=2, charset="a *é"),
    spaces.Dict(arm=BOX, grip=spaces.Tuple([spaces.Discrete(2), spaces.MultiBinary(3)])),
    spaces.OneOf([spaces.Discrete(2), BOX]),
    spaces.Sequence(BOX),
]
SPACES = [
    *WRITABLE,
    spaces.Sequence(BOX, stack=True),
    spaces.Graph(BOX, spaces.Discrete(3)),
    spaces.Graph(spaces.Discrete(3), None),
]


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_actions_lie_in_the_space_and_follow_the_seed(space):
    first, second = sampler(space, 7), sampler(space, 7)
    for _ in range(60):
        action = first()
        assert space.contains(action)
        assert summary(action) == summary(second())
    assert space.contains(noop(space))


@pytest.mark.parametrize("space", SPACES, ids=str)
def test_every_token_of_an_action_set_is_in_the_space(space):
    action_set = SpaceActions(space)
    assert all(space.contains(action_set.decode(token)) for token in action_set.tokens[-140:])


@pytest.mark.parametrize("space", WRITABLE, ids=str)
def test_a_policys_action_survives_as_one_token(space):
    action_set = SpaceActions(space)
    token = action_set.encode(sampler(space, 3)())
    assert not {" ", "*"} & set(token)
    assert space.contains(action_set.decode(token))
    assert action_set.encode(action_set.decode(token)) == token


def test_the_stream_never_moves():
    """Users' lock files name actions by their place in it."""
    assert stream(0)() == 0.4830818582646441
    discrete = sampler(spaces.Discrete(6), 1)
    assert [discrete() for _ in range(8)] == [0, 3, 2, 5, 4, 1, 4, 2]
    action_set = SpaceActions(spaces.Box(np.array([-1, 0]), np.array([1, np.inf]), dtype=np.float64))
    assert [action_set.decode(token).tolist() for token in ("r40", "e1")] == [
        [0.6925658385804696, 0.24986966807402072],
        [0.0, 0.9719120779674496],
    ]


def test_bounded_draws_are_uniform():
    draw = sampler(spaces.Dict(a=spaces.Box(0, 4, (1,)), b=spaces.Box(1, 4, (1,), np.int8)), 0)
    drawn = [draw() for _ in range(8000)]
    for key in "ab":
        counts = Counter(int(action[key][0]) for action in drawn)
        assert len(counts) == 4
        assert all(1850 < count < 2150 for count in counts.values())


def test_a_new_key_leaves_the_other_keys_actions_alone():
    before, after = sampler(spaces.Dict(b=BOX), 0), sampler(spaces.Dict(a=BOX, b=BOX), 0)
    assert np.array_equal(before()["b"], after()["b"])


def test_noop_is_the_nearest_to_zero():
    assert noop(spaces.Box(np.float32([-1, 2, -5]), np.float32([1, 3, -4]))).tolist() == [0, 2, -4]
    assert noop(spaces.Discrete(3, start=-1)) == 0


def test_a_custom_space_draws_for_itself_or_is_refused():
    class Even(spaces.Space):
        def sample(self):
            return 2 * int(self.np_random.integers(10**6))

    assert sampler(Even(), 1)() == sampler(Even(), 1)() != sampler(Even(), 2)()
    with pytest.raises(AnarresError, match="cannot draw actions from a Space"):
        sampler(spaces.Space(), 0)
