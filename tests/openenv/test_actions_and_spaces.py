import datetime
from typing import Annotated, Literal

import gymnasium
import jsonschema
import numpy as np
import pytest
from pydantic import BaseModel, Field, create_model

from anarres_adapters.formats.openenv.contract import (
    Contract,
    action_space,
    call_of,
    empty_actions,
    observation_space,
    plain,
    sampler,
    says_nothing,
)
from anarres_adapters.formats.openenv.policies import action_in
from anarres_adapters.formats.openenv.traced import JsonActions
from anarres_adapters.policies.replies import without_thinking
from anarres_adapters.spaces.export import space_spec
from tests.openenv.test_schema_drift import Colour, Move, Tree, Wait, schema, within

Pair = Annotated[list[Annotated[float, Field(ge=-1, le=1)]], Field(min_length=2, max_length=2)]
KINDS = [
    int,
    bool,
    str,
    float,
    Colour,
    Tree,
    Pair,
    Move | Wait,
    int | None,
    tuple[int, str],
    dict[str, int],
    datetime.date,
    within(gt=-8, lt=-5),
    within(le=-20),
    within(ge=7, multiple_of=5),
    Annotated[float, Field(gt=0, lt=1e-6)],
    Annotated[float, Field(ge=1, le=3, multiple_of=0.5)],
    Annotated[str, Field(min_length=12, max_length=13)],
    Annotated[list[Move], Field(min_length=1)],
]


def contract(action=None, **tools):
    return Contract(
        {"action": action or {}}, {name: {"input_schema": each} for name, each in tools.items()}, {}
    )


def draws(made, count=60, seed=0, accepts=lambda _: True, observation=None):
    sample = sampler(made, accepts, seed)
    return [sample(observation or {}) for _ in range(count)]


@pytest.mark.parametrize("kind", KINDS, ids=range(len(KINDS)))
def test_random_and_empty_actions_fit_their_schema(kind):
    model = create_model("Action", x=(kind, ...), maybe=(kind, None))
    made = contract(model.model_json_schema())
    validator = jsonschema.Draft202012Validator(made.schemas["action"])
    for action in [*draws(made), *empty_actions(made)]:
        model.model_validate(action)
        assert validator.is_valid(action), action


def test_random_actions_cover_the_range_and_follow_the_seed():
    made = contract(schema(x=within(ge=3, le=6)))
    assert {action["x"] for action in draws(made)} == {3, 4, 5, 6}
    assert draws(made, seed=1) == draws(made, seed=1) != draws(made, seed=2)


def test_what_the_server_would_refuse_is_drawn_again():
    drawn = draws(contract(schema(x=int)), accepts=lambda action: action["x"] % 2 == 1)
    assert {action["x"] for action in drawn} == {1, 3, 5, 7, 9}


def test_listed_moves_and_documented_words_are_used():
    drawn = draws(contract(schema(x=int)), observation={"legal_actions": [20, 30]})
    assert {action["x"] for action in drawn} == {20, 30}
    described = contract(schema(x=(str, Field(description='"dig" or "wait", never "rm -rf"'))))
    words = {action["x"] for action in draws(described)}
    assert {"dig", "wait"} <= words and "rm -rf" not in words


def test_a_list_of_legal_moves_is_followed_too():
    drawn = draws(contract(schema(move=str)), observation={"legal_moves": ["a2a3", "g1f3"]})
    assert {action["move"] for action in drawn} == {"a2a3", "g1f3"}


def test_a_trace_names_what_the_first_observation_holds():
    first = {
        "services": {"cart": {"service_version": "v2"}, "search": {}},
        "queue": {"tickets": [{"id": "T-1", "body": "Help"}]},
    }
    made = contract(schema(target_service=str, ticket_id=str))._replace(first=first)
    action_set = JsonActions(made, lambda _: True)
    said = {tuple(action_set.decode(token).values()) for token in action_set.tokens}
    assert said == {("cart", "T-1"), ("search", "T-1"), ("", "")}


def test_a_trace_can_make_every_choice_of_many():
    kinds = tuple(f"kind{number}" for number in range(70))
    action_set = JsonActions(contract(schema(kind=Literal[kinds], x=int)), lambda _: True)
    assert {action_set.decode(token)["kind"] for token in action_set.tokens} == set(kinds)


def test_the_empty_action_says_nothing_unless_it_must_choose():
    (empty,) = empty_actions(contract(schema(text=str, notes=list[str], extra=(int, 3))))
    assert empty == {"text": "", "notes": []} and says_nothing(empty)
    (forced,) = empty_actions(contract(schema(x=within(ge=1))))
    assert forced == {"x": 1} and not says_nothing(forced)


def test_a_tool_environments_actions_are_calls():
    made = contract(say=schema(text=str), stop=schema())
    assert empty_actions(made) == [call_of("say", {"text": ""}), call_of("stop", {})]
    assert {action["tool_name"] for action in draws(made)} == {"say", "stop"}


def test_a_python_policy_may_answer_with_classes_and_arrays():
    class Push(BaseModel):
        colour: Colour
        metadata: dict = {}

    assert plain(Push(colour=Colour.red)) == {"colour": "red"}
    assert plain({"x": np.int64(2), "y": (np.ones(1), Colour.red)}) == {"x": 2, "y": [[1.0], "red"]}


@pytest.mark.parametrize(
    "action",
    [{}, {"x": 'it\'s "a" * b\n{é} \\'}, call_of("a-b", {"x": 1}), call_of("a b{", {})],
)
def test_a_traces_token_gives_the_action_back(action):
    action_set = JsonActions(contract(schema(x=str)), lambda _: True)
    token = action_set.encode(action)
    assert token.split() == [token] and "*" not in token and '"' not in token
    assert action_set.decode(token) == action


@pytest.mark.parametrize(
    ("kind", "space"),
    [
        (within(gt=0, le=5), gymnasium.spaces.Discrete(5, start=1)),
        (bool, gymnasium.spaces.Discrete(2)),
        (Colour, gymnasium.spaces.Discrete(2)),
        (Literal[3, 2], gymnasium.spaces.Discrete(2, start=2)),
        (Pair, gymnasium.spaces.Box(-1, 1, (2,), np.float64)),
        (float, gymnasium.spaces.Box(-np.inf, np.inf, (1,), np.float64)),
        (within(ge=0), gymnasium.spaces.Box(0, 2**63 - 1, (1,), np.int64)),
        (tuple[bool, bool], gymnasium.spaces.Tuple([gymnasium.spaces.Discrete(2)] * 2)),
    ],
)
def test_a_schema_maps_to_the_space_that_gymnasium_would_have(kind, space):
    expected = space_spec(gymnasium.spaces.Dict(x=space))
    assert action_space(schema(x=kind, note=(str, ""))) == expected
    assert observation_space(schema(x=kind, reward=float | None, done=bool)) == expected


@pytest.mark.parametrize(
    "kind",
    [str, list[int], int | None, Tree, Move | Wait, within(multiple_of=2), Annotated[float, Field(gt=0)]],
)
def test_no_space_is_made_up_for_a_schema_that_none_matches(kind):
    assert action_space(schema(x=kind, y=bool)) is None


@pytest.mark.parametrize(
    ("answer", "action"),
    [
        ('{"x": 1}', {"x": 1}),
        ('Not {"x": 1} but:\n```json\n{"x": {"y": 2}}\n```\nDone {', {"x": {"y": 2}}),
        ('<think>{"x": 1}</think>{"x": 2}', {"x": 2}),
        ('<think>{"x": 1} and then', None),
        ('{"x": NaN}', None),
        ("{'x': 1}", None),
        ('{"x":' * 100_000, None),
        ("", None),
    ],
    ids=range(8),
)
def test_the_action_is_the_last_object_of_an_answer(answer, action):
    assert action_in(without_thinking(answer)) == action
