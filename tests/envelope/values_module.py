"""Values of every sort, no two alike. Run as a script, it prints their stable form and some whole spaces."""

import collections
import dataclasses
import datetime
import decimal
import enum
import fractions
import functools
import json
import math
import operator
import os
import pathlib
import random
import re
import types

import gymnasium
import numpy as np
from gymnasium import spaces

from anarres_adapters.envelope.values import stable
from anarres_adapters.spaces.model import space_facts


class Color(enum.IntEnum):
    RED = 1


class Side(enum.Flag):
    LEFT = 1
    RIGHT = 2


@dataclasses.dataclass
class Config:
    size: int


class Slotted:
    __slots__ = ("size",)

    def __init__(self, size):
        self.size = size

    def reward(self): ...


class Words(spaces.Space):
    def __init__(self, words):
        super().__init__(dtype=str)
        self.words, self.sampler = set(words), lambda: 0


def scaled(factor):
    return lambda x: x * factor


LOOP = []
LOOP.append(LOOP)
LAMBDAS = [lambda x: x + 1, lambda x: x + 2, lambda x: x - 1 if x else [a for a, b in x], lambda x, k=2: x]
VALUES = [
    *(None, True, 1, 1.5, "1", "inf", math.inf, -math.inf, math.nan, 2**70, 2**70 + 1, 1j, b"a"),
    *(["a", "b", "c"], {"a", "b", "c"}, {frozenset("xy"), frozenset("z")}, {1: 0}, {"1": 0}, {(1, 2): 0}),
    *(np.float32(0.25), np.int8(7), np.False_, np.str_("s"), np.dtype("int8"), np.float32, np.bool_),
    *(np.zeros(2), np.zeros(2, "float32"), np.zeros((1, 2)), np.array([np.inf]), np.array([{1}, None])),
    *(np.arange(2000), np.where(np.arange(2000) == 1000, 0, np.arange(2000))),
    *(np.mean, np.tanh, np.linalg.norm, math.tanh, len, os.path.join, operator.add, operator.itemgetter(1)),
    *(np.random.default_rng(), np.random.RandomState(), random.Random(), object(), math, dict, list[int]),
    *(Color.RED, Side.LEFT | Side.RIGHT, Config, Config(1), Config(2), Slotted(1), Slotted(2)),
    *(Slotted(1).reward, scaled, scaled(1), scaled(2), *LAMBDAS, LOOP),
    *(functools.partial(scaled, 1), functools.partial(scaled, factor=1), types.SimpleNamespace(a={1, 2})),
    *(range(3), slice(3), re.compile("a+"), decimal.Decimal("1.5"), fractions.Fraction(1, 3)),
    *(datetime.timedelta(1), collections.deque([4]), pathlib.Path, pathlib.Path("a.xml").absolute()),
    *(os.path.abspath("a.xml"), f"file://{os.getcwd()}/b.xml", gymnasium.__file__, os.path.expanduser("~/a")),
    *(spaces.Discrete(2), spaces.Discrete(3)),
]
BOX = spaces.Box(-1.0, 4.8, (2,))
SPACES = [
    BOX,
    spaces.Box(-np.inf, np.inf, ()),
    spaces.Box(0, 255, (8, 8, 3), np.uint8),
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3]], dtype=np.int8),
    spaces.MultiBinary([2, 3]),
    spaces.Text(4, min_length=0, charset=frozenset("xyz")),
    spaces.Dict(collections.OrderedDict(b=BOX, a=spaces.Tuple([BOX]))),
    spaces.Sequence(BOX),
    spaces.Graph(BOX, spaces.Discrete(2)),
    Words(["up", "down", "left"]),
]

if __name__ == "__main__":
    print(
        json.dumps(
            [*map(stable, VALUES), *(space_facts(space, stable) for space in SPACES)],
            allow_nan=False,
            indent=0,
        )
    )
