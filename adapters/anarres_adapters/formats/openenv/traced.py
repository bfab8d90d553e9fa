"""In the worker: the actions that a trace of an OpenEnv package is made of.

The token for an action is the action itself, so that no change to a schema alters what a trace replays:
`{'guess':4}`, or `search{'query':'alpha'}` for a tool's call. It is JSON with the quotes that read better
inside a lock file's own.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

from anarres_adapters.api.env import Step
from anarres_adapters.formats.openenv.contract import (
    Contract,
    call_of,
    empty_actions,
    move_field,
    plain,
    sampler,
)
from anarres_adapters.formats.openenv.observations import comparable
from anarres_adapters.spaces.json_sampling import FILLERS
from anarres_adapters.spaces.json_schema import only
from anarres_adapters.traces.action_set import ActionSet

_DRAWS, _MOST_TOKENS, _MOST_CHOICES = 128, 32, 128
_LABELS = ("id", "name")
_LONGEST_NAME = 60
_ESCAPES = str.maketrans({" ": r"\u0020", "*": r"\u002a", "'": r"\u0027", '"': "'"})


class JsonActions(ActionSet):
    def __init__(self, contract: Contract, accepts: Callable[[Any], bool]) -> None:
        sample = sampler(contract, accepts, "trace")
        first = comparable(contract.first)
        drawn = [_with_mentions(sample(first), first, turn) for turn in range(_DRAWS)]
        candidates = [*drawn[: _MOST_TOKENS // 2], *empty_actions(contract), *drawn]
        taken = {self.encode(each): each for each in candidates if accepts(each)}
        chosen = list(taken.values())[: _MOST_TOKENS + 2 * len(contract.tools)] or drawn[:1]
        self._tokens = list(map(self.encode, [*chosen, *filter(accepts, _other_choices(contract, chosen))]))
        self._move_field, self._accepts = move_field(contract), accepts
        self._moves: list[Any] = []

    @property
    def tokens(self) -> list[str]:
        return self._tokens

    def observe(self, step: Step) -> None:
        """Take up the moves that it lists: at the start of a maze, two of four may be legal."""
        if self._move_field is None or len(self._moves) >= _MOST_TOKENS:
            return
        for move in (step.legal_actions or [])[:_MOST_TOKENS]:
            if move not in self._moves:
                self._moves.append(move)
                action = {self._move_field: move}
                if self._accepts(action) and (token := self.encode(action)) not in self._tokens:
                    self._tokens = [*self._tokens, token]  # a search keeps the list that it took

    def decode(self, token: str) -> Any:
        tool, brace, rest = token.partition("{")
        value = json.loads(brace + rest.replace("'", '"'))
        return call_of(tool, value) if tool else value

    def encode(self, action: Any) -> str:
        action, tool = plain(action), ""
        if not isinstance(action, dict):
            raise ValueError(f"an action is a dict or an Action, not a {type(action).__name__}")
        name, arguments = action.get("tool_name"), action.get("arguments")
        is_call = action == call_of(str(name), arguments) and isinstance(arguments, dict)
        if is_call and re.fullmatch(r"[\w.-]+", str(name)):
            action, tool = arguments, str(name)
        return tool + json.dumps(action, separators=(",", ":"), sort_keys=True).translate(_ESCAPES)


def _other_choices(contract: Contract, chosen: list[Any]) -> Iterator[Any]:
    """An action for each choice that `chosen` leave out: one `action_type` of seventy may end the episode."""
    schema = contract.schemas["action"]
    fields = {} if contract.tools else only(schema, schema).get("properties", {})
    for field, node in fields.items():
        choices = only(node, schema).get("enum", [])[:_MOST_CHOICES]
        left_out = [choice for choice in choices if all(each.get(field) != choice for each in chosen)]
        yield from (each | {field: choice} for each, choice in zip(cycle(chosen), left_out))


def _with_mentions(action: Any, observation: dict[str, Any], turn: int) -> Any:
    """`action`, with each filler word replaced by what the observation has under a like name, by `turn`.

    A `target_service` is one of its `services`. Without such names a trace would see little but the
    penalty for an unknown one.
    """
    if not isinstance(action, dict):
        return action
    changed = {}
    for field, value in action.items():
        known = sorted(set(_mentions(_nouns(field), observation))) if value in FILLERS else []
        changed[field] = known[turn % len(known)] if known else _with_mentions(value, observation, turn)
    return changed


def _nouns(name: str) -> list[str]:
    return [word.removesuffix("s") for word in name.lower().split("_") if word not in _LABELS]


def _mentions(nouns: list[str], value: Any) -> Iterator[str]:
    if isinstance(value, list):
        for item in value:
            yield from _mentions(nouns, item)
    elif isinstance(value, dict):
        for key, part in value.items():
            if any(last in nouns for last in _nouns(key)[-1:]):  # a `service_version` is no service
                yield from (
                    name for name in _names(part) if isinstance(name, str) and len(name) <= _LONGEST_NAME
                )
            yield from _mentions(nouns, part)


def _names(value: Any) -> list[Any]:
    """What a value calls the things that it holds."""
    if isinstance(value, list):
        return [name for item in value for name in _labels(item)]
    return _labels(value) or list(value)


def _labels(thing: Any) -> list[Any]:
    return [thing[label] for label in _LABELS if label in thing] if isinstance(thing, dict) else [thing]
