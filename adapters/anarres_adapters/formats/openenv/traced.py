"""In the worker: a server as `tracing` expects an environment to be.

The token for an action is the action itself, so that no change to a schema alters what a trace replays:
`{'guess':4}`, or `search{'query':'alpha'}` for a tool's call. It is JSON with the quotes that read better
inside a lock file's own.
"""

import json
import re
from collections.abc import Callable, Iterator
from itertools import cycle
from typing import Any

from anarres_adapters.api.env import AGENT, Env, Step, Task
from anarres_adapters.formats.openenv import actions
from anarres_adapters.formats.openenv.connection import Connection, Failed
from anarres_adapters.formats.openenv.contract import Contract
from anarres_adapters.formats.openenv.mentions import with_mentions
from anarres_adapters.formats.openenv.observations import comparable
from anarres_adapters.formats.openenv.schemas import only
from anarres_adapters.formats.openenv.server import Server
from anarres_adapters.traces.action_set import ActionSet

_DRAWS, _MOST_TOKENS, _MOST_CHOICES = 128, 32, 128
_ESCAPES = str.maketrans({" ": r"\u0020", "*": r"\u002a", "'": r"\u0027", '"': "'"})


class JsonActions(ActionSet):
    def __init__(self, contract: Contract, accepts: Callable[[Any], bool]) -> None:
        sample = actions.sampler(contract, accepts, "trace")
        first = comparable(contract.first)
        drawn = [with_mentions(sample(first), first, turn) for turn in range(_DRAWS)]
        candidates = [*drawn[: _MOST_TOKENS // 2], *actions.empty_actions(contract), *drawn]
        taken = {self.encode(each): each for each in candidates if accepts(each)}
        chosen = list(taken.values())[: _MOST_TOKENS + 2 * len(contract.tools)] or drawn[:1]
        self._tokens = list(map(self.encode, [*chosen, *filter(accepts, _other_choices(contract, chosen))]))
        self._move_field, self._accepts = actions.move_field(contract), accepts
        self._moves: list[Any] = []

    @property
    def tokens(self) -> list[str]:
        return self._tokens

    def observe(self, step: Step) -> None:
        """Take up the moves that it lists: at the start of a maze, two of four may be legal."""
        if self._move_field is None or len(self._moves) >= _MOST_TOKENS:
            return
        for move in step.legal_actions[:_MOST_TOKENS]:
            if move not in self._moves:
                self._moves.append(move)
                action = {self._move_field: move}
                if self._accepts(action) and (token := self.encode(action)) not in self._tokens:
                    self._tokens = [
                        *self._tokens,
                        token,
                    ]  # a new list, since a search keeps the one that it took

    def decode(self, token: str) -> Any:
        tool, brace, rest = token.partition("{")
        value = json.loads(brace + rest.replace("'", '"'))
        return actions.call_of(tool, value) if tool else value

    def encode(self, action: Any) -> str:
        action, tool = actions.plain(action), ""
        if not isinstance(action, dict):
            raise ValueError(f"an action is a dict or an Action, not a {type(action).__name__}")
        name, arguments = action.get("tool_name"), action.get("arguments")
        is_call = action == actions.call_of(str(name), arguments) and isinstance(arguments, dict)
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


class Traced(Env):
    """One instance of the environment. The wire does not tell a truncation from an ending."""

    def __init__(self, server: Server) -> None:
        self._connection = Connection(server)

    @property
    def unwrapped(self) -> Any:
        return self._connection.server.inside.environment

    def reset(self, task: Task) -> Step:
        return self._exchange(self._connection.reset, task["reset_seed"])

    def step(self, action: Any) -> Step:
        return self._exchange(self._connection.step, action)

    def comparable(self, observation: Any) -> Any:
        return comparable(self._observation)

    def close(self) -> None:
        self._connection.close()

    def _exchange(self, exchange: Callable[[Any], Any], argument: Any) -> Step:
        try:
            step = exchange(argument)
        except Failed as failure:
            raise (failure.raised if isinstance(failure.raised, Exception) else failure) from None
        self._observation = step.observation
        moves = actions.listed_moves(step.observation)
        return Step(step.whole, {AGENT: step.reward or 0.0}, step.done, legal_actions=moves)
