"""Drift in an OpenEnv package's lock entry: its schemas, tools, spaces and declared reward range.

A caller sends actions and reads observations, so the same change means opposite things in the two: taking
more values is safe, and giving more is not.
"""

from collections.abc import Iterator, Mapping
from functools import partial
from typing import Any

from anarres_adapters.api.drift import Change, DriftRules, KeyRule, Rule
from anarres_adapters.drift import spaces, traces
from anarres_adapters.drift.json_schema import Kind, differences
from anarres_adapters.drift.values import UNKNOWN, arrow, unknown_changes
from anarres_adapters.spaces.json_schema import Schema
from anarres_adapters.spaces.model import SpaceFacts

ACTION_NARROWED = Rule(
    "action-narrowed",
    "breaking",
    "a field of the action or of a tool is removed or newly required, or takes fewer or other values",
)
OBSERVATION_WIDENED = Rule(
    "observation-widened",
    "breaking",
    "a field of the observation or state is removed or no longer required, or gives more or other values",
)
DEFAULT = Rule("schema-default", "breaking", "a field's default changed")
TOOL_REMOVED = Rule("tool-removed", "breaking", "a tool is gone")
REWARD_RANGE = Rule("reward-range", "behavior", "the declared reward range changed or is gone")
ACTION_WIDENED = Rule(
    "action-widened", "compatible", "the action or a tool has a new optional field, or takes more values"
)
OBSERVATION_NARROWED = Rule(
    "observation-narrowed", "compatible", "the observation or state has a new field, or gives fewer values"
)
TOOL_ADDED = Rule("tool-added", "compatible", "a tool is new")
RANGE_DECLARED = Rule("reward-range-declared", "compatible", "a reward range is declared where none was")
REWORDED = Rule("schema-reworded", "compatible", "a description, title or example changed")


_EITHER: dict[Kind, Rule] = {"default": DEFAULT, "reworded": REWORDED, "unknown": UNKNOWN}
_SENT: dict[Kind, Rule] = _EITHER | {
    "removed": ACTION_NARROWED,
    "added required": ACTION_NARROWED,
    "narrowed": ACTION_NARROWED,
    "replaced": ACTION_NARROWED,
    "added": ACTION_WIDENED,
    "widened": ACTION_WIDENED,
}
_READ: dict[Kind, Rule] = _EITHER | {
    "removed": OBSERVATION_WIDENED,
    "widened": OBSERVATION_WIDENED,
    "replaced": OBSERVATION_WIDENED,
    "added": OBSERVATION_NARROWED,
    "added required": OBSERVATION_NARROWED,
    "narrowed": OBSERVATION_NARROWED,
}
_SCHEMAS = {"action": _SENT, "observation": _READ, "state": _READ}
_RESET = "reset_observation"


def _compare(old: Schema, new: Schema, name: str, rules: Mapping[Kind, Rule]) -> Iterator[Change]:
    """What one field underwent under one rule is one change."""
    said: dict[tuple[Rule, str], list[str]] = {}
    for kind, path, what in differences(old, new, name):
        said.setdefault((rules[kind], path), []).append(what)
    for (rule, path), whats in said.items():
        yield rule.change(f"`{path}`", ", ".join(whats))


def _schemas(old: dict[str, Schema], new: dict[str, Schema]) -> Iterator[Change]:
    for name, rules in _SCHEMAS.items():
        yield from _compare(old[name], new[name], name, rules)
    if _RESET in old or _RESET in new:
        was, now = (side.get(_RESET, side["observation"]) for side in (old, new))
        yield from _compare(was, now, _RESET, _READ)
    yield from unknown_changes("schema", old, new, (*_SCHEMAS, _RESET))


def _tools(old: dict[str, Any] | None, new: dict[str, Any] | None) -> Iterator[Change]:
    old, new = old or {}, new or {}
    for name in sorted(old.keys() | new.keys()):
        if name not in new:
            yield TOOL_REMOVED.change(f"tool `{name}`", "removed")
        elif name not in old:
            yield TOOL_ADDED.change(f"tool `{name}`", "added")
        else:
            was, now = old[name], new[name]
            if was["description"] != now["description"]:
                yield REWORDED.change(f"tool `{name}`", "another description")
            yield from _compare(was["input_schema"], now["input_schema"], f"{name}()", _SENT)
            yield from unknown_changes(f"tool `{name}`", was, now, ("description", "input_schema"))


def _space(key: str, old: SpaceFacts | None, new: SpaceFacts | None) -> list[Change]:
    """A space comes or goes with a change to its schema, which says more."""
    return list(spaces.compare_spaces(key, old, new)) if old and new else []


def _reward_range(old: Any, new: Any) -> list[Change]:
    return [(RANGE_DECLARED if old is None else REWARD_RANGE).change("reward range", arrow(old, new))]


_BY_KEY: dict[str, KeyRule] = {
    "schemas": _schemas,
    "tools": _tools,
    "reward_range": _reward_range,
    **{key: partial(_space, key) for key in spaces.BY_KEY},
    "trace": traces.compare_traces,
}

_EFFECTS = {
    ACTION_NARROWED: (spaces.ACTION, *traces.REPLAYED),
    TOOL_REMOVED: traces.REPLAYED,
    OBSERVATION_WIDENED: (spaces.OBSERVATION, traces.OBSERVATION),
    spaces.OBSERVATION: (traces.OBSERVATION,),
}

DRIFT = DriftRules(_BY_KEY, _EFFECTS, spaces_source="schemas")
