"""A server's schemas and tools, and the spaces and actions that follow from them."""

from collections.abc import Callable, Sequence
from enum import Enum
from typing import Any, NamedTuple

from anarres_adapters.spaces.json_sampling import ValueMaker
from anarres_adapters.spaces.json_schema import Schema, Spec, only, space_of
from anarres_adapters.spaces.sampling import Seed, stream

Action = dict[str, Any]

_DRAWS = 50
_MOVES = ("legal_actions", "legal_moves", "valid_moves")


class Contract(NamedTuple):
    schemas: dict[str, Schema]
    """`action`, `observation`, `state` and, if it differs, `reset_observation`."""
    tools: dict[str, dict[str, Any]]
    """By name, each one's `description` and `input_schema`. They are a tool environment's real actions."""
    first: dict[str, Any]
    """The observation of a reset."""


def action_space(schema: Schema) -> Spec | None:
    """Over the required fields, so that each of its points is an action and a new option changes nothing."""
    return space_of(schema, only(schema, schema).get("required", ()))


def observation_space(schema: Schema) -> Spec | None:
    fields = only(schema, schema).get("properties", ())
    return space_of(schema, [name for name in fields if name not in ("reward", "done", "metadata")])


def call_of(tool: str, arguments: Any) -> Action:
    return {"type": "call_tool", "tool_name": tool, "arguments": arguments}


def plain(value: Any) -> Any:
    """What a Python policy returned, as JSON values: it may use the package's own classes, or arrays."""
    if hasattr(value, "model_dump"):
        fields = value.model_dump(mode="json", by_alias=True)
        return {name: part for name, part in fields.items() if part or name != "metadata"}
    if isinstance(value, dict):
        return {key: plain(part) for key, part in value.items()}
    if isinstance(value, (list, tuple)):
        return [plain(item) for item in value]
    return value.value if isinstance(value, Enum) else value.tolist() if hasattr(value, "tolist") else value


def empty_actions(contract: Contract) -> list[Action]:
    """Only what is required, each field as near to nothing as it may be; one for each tool."""
    if contract.tools:
        return [
            call_of(name, ValueMaker(tool["input_schema"]).make()) for name, tool in contract.tools.items()
        ]
    return [ValueMaker(contract.schemas["action"]).make()]


def says_nothing(action: Any) -> bool:
    """False if the schema forces a choice, such as a number, which may be right by luck."""
    if isinstance(action, dict):
        return all(map(says_nothing, action["arguments"].values() if _is_call(action) else action.values()))
    return action in (None, "", [])


def _is_call(action: Action) -> bool:
    return action.get("type") == "call_tool" and "arguments" in action


def listed_moves(observation: Action) -> list[Any]:
    """By custom a game lists its moves, and its schema then says no more than "an integer"."""
    moves = next(filter(None, map(observation.get, _MOVES)), None)
    return moves if isinstance(moves, list) else []


def move_field(contract: Contract) -> str | None:
    """Where a listed move goes: in the action's one required field."""
    schema = contract.schemas["action"]
    required = only(schema, schema).get("required", ())
    return required[0] if len(required) == 1 and not contract.tools else None


def sampler(contract: Contract, accepts: Callable[[Any], bool], seed: Seed) -> Callable[[Action], Action]:
    """A function from an observation to a random action, drawn again until the server `accepts` it."""
    draw, field = stream(seed), move_field(contract)
    tools = {name: ValueMaker(tool["input_schema"], draw) for name, tool in contract.tools.items()}
    maker = ValueMaker(contract.schemas["action"], draw)

    def candidate(moves: Sequence[Any] = ()) -> Action:
        if tools:
            name = maker.pick(list(tools))
            return call_of(name, tools[name].make())
        if field and moves:
            return {field: maker.pick(moves)}
        made: Action = maker.make()
        return made

    def sample(observation: Action) -> Action:
        action = candidate(listed_moves(observation))
        for _ in range(_DRAWS):
            if accepts(action):
                break
            action = candidate()
        return action

    return sample
