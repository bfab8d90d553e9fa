"""Schemas as pydantic writes them, compared as the gate compares two lock entries."""

from enum import Enum
from pathlib import Path
from typing import Annotated, Any, Literal

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, ConfigDict, Field, create_model

from anarres.gate.drift.compare import compare_entries
from anarres_adapters.formats.openenv import drift as openenv_drift
from anarres_adapters.formats.openenv.drift import DRIFT
from tests.drift_rules import rules_in
from tests.workspace import REPOSITORY

Colour = Enum("Colour", {"red": "red", "blue": "blue"})
Shade = Enum("Colour", {"blue": "blue", "red": "red"})


class Move(BaseModel):
    kind: Literal["move"]
    far: int


class Wait(BaseModel):
    kind: Literal["wait"]


class Tree(BaseModel):
    leaf: int
    branches: list["Tree"] = []


def schema(config=None, **fields):
    fields = {name: field if isinstance(field, tuple) else (field, ...) for name, field in fields.items()}
    return create_model("Model", __config__=config, **fields).model_json_schema()


def changes(old, new):
    return list(compare_entries({"make()": old}, {"make()": new}, DRIFT, set()))


def drift(part, old, new):
    parts = dict.fromkeys(("action", "observation", "state"), schema())
    return changes({"schemas": parts | {part: old}}, {"schemas": parts | {part: new}})


def gravest(found):
    severities = {change.severity for change in found}
    return next((name for name in ("breaking", "behavior", "compatible") if name in severities), None)


def within(**limits):
    return Annotated[int, Field(**limits)]


NARROWINGS = {
    "a lower maximum": (within(le=9), within(le=5)),
    "a first minimum": (int, within(ge=0)),
    "an excluded edge": (Annotated[float, Field(ge=0)], Annotated[float, Field(gt=0)]),
    "a choice less": (Literal["a", "b", "c"], Literal["a", "b"]),
    "choices for any text": (str, Literal["a"]),
    "no null": (int | None, int),
    "whole numbers only": (float, int),
    "a type for anything": (Any, int),
    "a pattern": (str, Annotated[str, Field(pattern="^a")]),
    "a shorter list": (list[int], Annotated[list[int], Field(max_length=3)]),
    "a list's items": (list[int | str], list[int]),
    "a mapping's values": (dict[str, float], dict[str, int]),
    "a tuple's member": (tuple[int, float], tuple[int, int]),
    "a member of a union less": (Move | Wait, Move),
}


@pytest.mark.parametrize(("wide", "narrow"), NARROWINGS.values(), ids=NARROWINGS)
def test_taking_fewer_values_breaks_and_so_does_giving_more(wide, narrow):
    wide, narrow = schema(x=wide), schema(x=narrow)
    assert gravest(drift("action", wide, narrow)) == "breaking"
    assert gravest(drift("action", narrow, wide)) == "compatible"
    for part in ("observation", "state"):
        assert gravest(drift(part, wide, narrow)) == "compatible"
        assert gravest(drift(part, narrow, wide)) == "breaking"


@pytest.mark.parametrize(
    ("part", "old", "new", "rule", "message"),
    [
        ("action", {}, {"y": int}, "action-narrowed", "`action.y`: added, and required"),
        ("action", {}, {"y": (int, 0)}, "action-widened", "`action.y`: added"),
        ("action", {"y": (int, 0)}, {}, "action-narrowed", "`action.y`: removed"),
        ("action", {"y": (int, 0)}, {"y": int}, "action-narrowed", "`action.y`: now required"),
        ("action", {"y": int}, {"y": (int, 0)}, "action-widened", "`action.y`: no longer required"),
        ("action", {"y": (int, 0)}, {"y": (int, 1)}, "schema-default", "`action.y`: default 0 → 1"),
        ("action", {"y": int}, {"y": str}, "action-narrowed", "`action.y`: integer → string"),
        ("observation", {"y": int}, {"y": str}, "observation-widened", "`observation.y`: integer → string"),
        ("observation", {"y": int}, {}, "observation-widened", "`observation.y`: removed"),
        ("observation", {}, {"y": int}, "observation-narrowed", "`observation.y`: added, and required"),
        (
            "action",
            {"y": (int, Field(description="old"))},
            {"y": (int, Field(description="new"))},
            "schema-reworded",
            "`action.y`: another description",
        ),
        (
            "action",
            {"description": int},
            {"description": within(le=3)},
            "action-narrowed",
            "`action.description`: maximum none → 3",
        ),
        (
            "action",
            {"y": int},
            {"y": (int, Field(json_schema_extra={"x-unit": "m"}))},
            "unknown-change",
            '`action.y`: `x-unit` absent → "m"',
        ),
    ],
)
def test_a_finding_names_the_field_and_the_change(part, old, new, rule, message):
    assert [change[1:3] for change in drift(part, schema(**old), schema(**new))] == [(rule, message)]


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (schema(x=int, y=str), schema(y=str, x=int)),
        (schema(x=Colour), schema(x=Shade)),
        (schema(x=Move | Wait), schema(x=Annotated[Wait | Move, Field(discriminator="kind")])),
        (schema(x=within(gt=0)), schema(x=within(ge=1))),
        ({"anyOf": [{"type": "integer"}, {"type": "null"}]}, {"type": ["null", "integer"]}),
        ({"anyOf": [{"const": "a"}, {"const": "b"}]}, {"enum": ["b", "a"], "type": "string"}),
        ({"allOf": [{"$ref": "#/definitions/a"}], "definitions": {"a": {"const": 1}}}, {"enum": [1]}),
        ({"type": "object"}, {"type": "object", "additionalProperties": True}),
        ({"anyOf": [{"type": "integer"}, {"type": "number"}]}, {"type": "number"}),
    ],
)
def test_another_spelling_is_no_change(old, new):
    assert drift("action", old, new) == drift("observation", old, new) == []


def test_renaming_a_class_is_only_wording():
    renamed = create_model("Go", kind=(Literal["move"], ...), far=(int, ...))
    assert {change.rule for change in drift("action", schema(x=Move), schema(x=renamed))} == {
        "schema-reworded"
    }


def test_refusing_extra_fields_breaks():
    assert gravest(drift("action", schema(), schema(ConfigDict(extra="forbid")))) == "breaking"


def test_a_change_inside_a_recursive_schema_is_found_once():
    old, new = Tree.model_json_schema(), Tree.model_json_schema()
    new["$defs"]["Tree"]["properties"]["leaf"]["maximum"] = 3
    assert [change.message for change in drift("action", old, new)] == ["`action.leaf`: maximum none → 3"]


def test_shared_definitions_do_not_multiply_the_work():
    def doubling(leaf):
        levels = {
            str(n): {"properties": {side: {"$ref": f"#/$defs/{n + 1}"} for side in "ab"}} for n in range(40)
        }
        return {"$ref": "#/$defs/0", "$defs": levels | {"40": {"type": leaf}}}

    assert gravest(drift("action", doubling("number"), doubling("integer"))) == "breaking"


def test_tools_are_compared_as_actions_are():
    def tool(description="", **fields):
        return {"description": description, "input_schema": schema(**fields)}

    old = {"gone": tool(), "kept": tool("was", x=int)}
    new = {"come": tool(), "kept": tool("is", x=int, y=int)}
    assert [change[:3] for change in changes({"tools": old}, {"tools": new})] == [
        ("compatible", "tool-added", "tool `come`: added"),
        ("breaking", "tool-removed", "tool `gone`: removed"),
        ("compatible", "schema-reworded", "tool `kept`: another description"),
        ("breaking", "action-narrowed", "`kept().y`: added, and required"),
    ]


def test_a_reward_range_may_be_declared_but_not_moved():
    assert gravest(changes({}, {"reward_range": [0, 1]})) == "compatible"
    assert gravest(changes({"reward_range": [0, 1]}, {"reward_range": [0, 2]})) == "behavior"


KEYWORDS = st.sampled_from(
    ["type", "enum", "const", "$ref", "anyOf", "allOf", "properties", "required", "items", "minimum"]
)
JUNK = st.recursive(
    st.sampled_from([None, True, 3, "#", "integer", "object"]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYWORDS, inner, max_size=3),
    max_leaves=6,
)


@given(JUNK, JUNK)
def test_a_mangled_lock_gives_findings_and_no_exception(old, new):
    assert all(change.message for change in drift("action", old, new))


def test_the_docs_list_every_rule():
    page = Path(REPOSITORY, "docs/openenv.md").read_text(encoding="utf-8")
    for rule in rules_in(openenv_drift):
        assert f"| `{rule.name}` | {rule.severity} | {rule.when} |" in page
