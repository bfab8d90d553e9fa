"""Spaces and environments that several of these tests share."""

from types import SimpleNamespace

import numpy as np
from gymnasium import spaces
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

INTEGERS = ["int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64"]
DTYPES = ["float16", "float32", "float64", "bool", *INTEGERS]
SHAPES = arrays.array_shapes(min_dims=0, max_dims=3, max_side=3)
WORDS = st.text(st.characters(codec="utf-8"), max_size=4)


def env_with(observation_space, action_space=None):
    action_space = spaces.Discrete(2) if action_space is None else action_space
    return SimpleNamespace(observation_space=observation_space, action_space=action_space)


@st.composite
def boxes(draw):
    dtype, shape = np.dtype(draw(st.sampled_from(DTYPES))), draw(SHAPES)
    edges = arrays.arrays(dtype, draw(st.sampled_from([(), shape])), elements={"allow_nan": False})
    one, other = (np.broadcast_to(draw(edges), shape) for _ in range(2))
    if dtype.kind == "f" and draw(st.booleans()):
        one = np.full(shape, -np.inf, dtype)
        other = draw(st.sampled_from([other, -one]))
    return spaces.Box(np.array(np.minimum(one, other)), np.array(np.maximum(one, other)), shape, dtype)


_LEAVES = st.one_of(
    boxes(),
    st.builds(spaces.Discrete, st.integers(1, 50), start=st.integers(0, 50), dtype=st.sampled_from(INTEGERS)),
    st.builds(spaces.Discrete, st.integers(1, 2**40), start=st.integers(-9, 9)),
    st.builds(spaces.MultiBinary, st.integers(1, 5) | SHAPES),
    st.builds(
        spaces.MultiDiscrete,
        arrays.arrays("int64", SHAPES, elements=st.integers(1, 9)),
        dtype=st.sampled_from(INTEGERS),
    ),
    st.builds(spaces.Text, st.integers(2, 9), min_length=st.integers(0, 2)),
    st.builds(spaces.Text, st.integers(2, 9), charset=WORDS),
)
SPACES = st.recursive(
    _LEAVES,
    lambda inner: st.one_of(
        st.dictionaries(WORDS, inner, max_size=3).map(lambda parts: spaces.Dict(list(parts.items()))),
        st.lists(inner, max_size=3).map(spaces.Tuple),
        st.lists(inner, min_size=1, max_size=2).map(spaces.OneOf) | inner.map(spaces.Sequence),
    ),
    max_leaves=4,
)
