"""The real rlmesh is the judge: apart from `runtime`, every byte must agree."""

import inspect
import json
import random
import struct
import typing
from pathlib import Path

import gymnasium
import numpy as np
import pytest
import rlmesh
import rlmesh.adapters as adapt
import rlmesh.numpy
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st
from rlmesh import Param, ParamSpec, Variant, Vector
from rlmesh._rlmesh import describe_envelope_normalize

import anarres
from tests.envelope.specimens import SPACES, WORDS, env_with
from tests.workspace import REPOSITORY

pytestmark = pytest.mark.filterwarnings("ignore")


@pytest.fixture(autouse=True)
def _quick_runtime(monkeypatch):
    """Looking up versions is most of rlmesh's time, and is the one field that is not compared."""
    monkeypatch.setattr("rlmesh._describe._collect_peer_info", dict)


def without_runtime(text):
    return text[: text.rindex(',"runtime":{')]


def agreed(target, **options):
    ours = anarres.describe_json(target, **options)
    assert without_runtime(ours) == without_runtime(rlmesh.describe_json(target, **options))
    return json.loads(ours)


@settings(max_examples=300)
@given(SPACES, SPACES)
def test_spaces(observation, action):
    agreed(lambda: env_with(observation, action), kind="env")


@pytest.mark.parametrize(
    "space",
    [
        spaces.Box(0, 1, (0,)),
        spaces.Box(0, 1, (2, 0), np.int8),
        spaces.Box(0, 1, (2,), np.longdouble),
        spaces.Box(np.array([-0.0, 0.0]), 1),
        spaces.Dict([(key, spaces.Box(0, 1, (), np.int8)) for key in "za"]),
        spaces.Dict([(key, spaces.Box(0, 1, (), np.int8)) for key in ("a", "")]),
        spaces.Tuple([spaces.Discrete(2), spaces.Box(0, 1, (2, 0))]),
        spaces.MultiDiscrete([]),
        spaces.Dict({1: spaces.Discrete(2)}),
        spaces.Graph(spaces.Discrete(2), None),
        spaces.Space(),
        None,
        rlmesh.spaces.Dict({"a": rlmesh.spaces.Box(-1, 1, (2,)), "b": rlmesh.spaces.Text(4)}),
    ],
    ids=lambda space: type(space).__name__,
)
def test_odd_spaces(space):
    agreed(lambda: env_with(space), kind="env")


def test_every_gymnasium_id_that_builds():
    built = []
    for name in list(gymnasium.registry):
        try:
            env = gymnasium.make(name)
        except Exception:
            continue
        built.append(name)
        assert "error" not in agreed(lambda env=env: env, kind="env")["env_spec"], name
    assert {"CartPole-v1", "Blackjack-v1", "Pendulum-v1", "FrozenLake-v1"} <= set(built)


@pytest.mark.parametrize("mode", ["sync", "vector_entry_point"])
def test_a_vector_environment(mode):
    envelope = agreed(lambda: gymnasium.make_vec("CartPole-v1", 3, mode), kind="env")
    assert envelope["env_spec"]["num_envs"] == 3


def test_numbers():
    draws = random.Random(0)
    anywhere = [struct.unpack("d", draws.randbytes(8))[0] for _ in range(20_000)]
    ordinary = [draws.uniform(-1, 1) * 10 ** draws.randint(-8, 18) for _ in range(20_000)]
    integers = [draws.choice([-1, 1]) * draws.getrandbits(draws.randint(60, 200)) for _ in range(5_000)]
    edges = [-0.0, 5e-324, 2.2250738585072014e-308, 1.7976931348623157e308, 2**64 - 1, 2**64, -(2**63) - 1]
    pieces = {"params": [n for n in (*anywhere, *ordinary, *integers, *edges) if n - n == 0]}
    ours, theirs = (
        anarres.build_envelope("env", pieces),
        describe_envelope_normalize("env", json.dumps(pieces), None),
    )
    assert ours.split(",") == theirs.split(",")


NAMES = st.sampled_from(["a", "b", "é", "task"])
SCALARS = st.one_of(st.none(), st.booleans(), st.integers(), st.floats(-1e300, 1e300), WORDS)
ODD = st.sampled_from(
    [object(), {1, 2}, b"x", np.float32(0.1), np.float64(0.1), np.arange(2), len, Path("a")]
)
VALUES = st.recursive(
    SCALARS | ODD | st.sampled_from([float("inf"), float("nan"), 2.0, (0.6, 0.8), [1, 2]]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS | st.integers(0, 3), inner, max_size=2),
    max_leaves=3,
)
EMPTY = inspect.Parameter.empty
ANNOTATIONS = [EMPTY, int, float, str, bool, "int", "Foo", list[int], int | None, typing.Any, Path, None]
PARAMS = st.builds(
    Param,
    NAMES,
    st.sampled_from([int, float, str, bool, "enum", "int", list, Vector(2), Vector(2, unit=True)]),
    st.none() | st.lists(SCALARS | st.just([0.6, 0.8]), max_size=3).map(tuple),
    WORDS,
    st.none() | WORDS,
)


@settings(max_examples=300)
@given(
    st.dictionaries(NAMES, st.tuples(st.sampled_from(ANNOTATIONS), st.just(EMPTY) | VALUES)),
    st.booleans(),
    st.none() | st.lists(PARAMS, unique_by=lambda param: param.name, max_size=3),
    st.sampled_from(["forbid", "passthrough"]),
    st.lists(st.dictionaries(NAMES, VALUES, max_size=2), max_size=3),
)
def test_signatures_declarations_and_catalogs(parameters, takes_any, declared, extra, bindings):
    def make(self, **given):
        raise LookupError(sorted(given.items(), key=lambda item: item[0]))  # the badge shows what was bound

    kinds = inspect.Parameter
    make.__signature__ = inspect.Signature(
        [kinds("self", kinds.POSITIONAL_OR_KEYWORD)]
        + [kinds(name, kinds.KEYWORD_ONLY, annotation=a, default=d) for name, (a, d) in parameters.items()]
        + [kinds("rest", kinds.VAR_KEYWORD)] * takes_any
    )
    members = {
        "make": make,
        "params": None if declared is None else ParamSpec(*declared, extra=extra),
        "enumerate_variants": lambda: [Variant(f"v{i}", b, seen=b) for i, b in enumerate(bindings)],
    }
    agreed(type("Factory", (), members))


def tags(dim):
    return adapt.EnvTags(
        observation={"arm": adapt.StateTag(adapt.EEF_POS)},
        action=adapt.Action(adapt.Actuator(adapt.ACTION_DELTA_POS, dim=dim)),
    )


class Branched(rlmesh.EnvFactory):
    params = ParamSpec(Param("dim", int, choices=(2, 3)), Param("mode", choices=("a", "b")))
    tag_params = ("mode", "dim")
    tags = tags(3)

    @classmethod
    def tags_for(cls, dim, mode):
        return tags(dim)

    @classmethod
    def enumerate_params(cls):
        return {"seed": range(3), "word": "whole", 4: (1.5,)}

    def prepare(self):
        self.arm = spaces.Box(-1, 1, (3,))

    def make(self, dim=3, mode="b"):
        if (dim, mode) == (2, "a"):
            raise ImportError("no simulator")
        return env_with(spaces.Dict(arm=self.arm), spaces.Box(-1, 1, (dim,)))


@pytest.mark.parametrize("target", [Branched, Branched(), f"{__name__}:Branched"])
def test_tags_and_branches(target):
    branches = agreed(target, generated_at="2026-06-28T19:30:00+02:00")["env_contracts"]["branches"]
    assert [branch["default"] for branch in branches] == [True, False, False, False]
    assert branches[1]["env_spec"] == {"error": "no simulator", "error_type": "ImportError"}


@pytest.mark.parametrize(
    "catalog", [[{"id": "a"}, {"id": "a"}], [{"id": ""}], [3], None, [{"id": "a", "params": None}]], ids=repr
)
def test_broken_enumerations_become_badges(catalog):
    class Broken:
        enumerate_variants = staticmethod(lambda: catalog)
        enumerate_params = staticmethod(lambda: catalog)

        def make(self):
            return env_with(spaces.Discrete(2))

    assert set(agreed(Broken)["variants"]) == {"catalog_error", "variations_error"}


class Chunked(rlmesh.numpy.Model):
    native_chunk = 30
    params = ParamSpec(Param("checkpoint", description="which weights"))
    spec = adapt.ModelSpec(
        input={"state": adapt.State(adapt.EEF_POS)},
        output=adapt.Action(adapt.Actuator(adapt.ACTION_DELTA_POS, dim=3)),
    )

    def __init__(self):
        pytest.fail("a model was instantiated")

    def load(self, checkpoint="base", device: str = "cpu"):
        pytest.fail("a model was loaded")

    def predict_chunk_batch(self, observations): ...


class Plain:
    native_chunk = True

    def __init__(self, weights, scale=2.0):
        pytest.fail("a model was instantiated")

    def predict_batch(self, observations): ...

    def predict(self, observation): ...


def test_models_are_described_without_being_built_or_loaded():
    chunked, plain = agreed(Chunked), agreed(Plain)
    assert (chunked["corners"], chunked["native_chunk"]) == (["predict_chunk_batch"], 30)
    assert chunked["model_spec"]["input"]
    assert plain["corners"] == ["predict", "predict_batch"]
    assert "native_chunk" not in plain
    assert "corners" not in agreed(lambda observation, gain=1: 0, kind="model")


def test_plain_classes(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY / "examples" / "reach-factory")
    monkeypatch.setattr("sys.dont_write_bytecode", True)
    assert len(agreed("reach:ReachFactory")["env_contracts"]["branches"]) == 2
    agreed(type("Tagged", (), {"make": lambda self: None, "tags": {"a": 1}}))
    agreed(type("Specified", (Plain,), {"spec": {"input": 1}}))


def test_the_metadata_key():
    assert anarres.DESCRIBE_METADATA_KEY == rlmesh.DESCRIBE_METADATA_KEY
