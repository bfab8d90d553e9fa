"""In the worker: a server as `tracing` expects an environment to be.

The word for an action is the action itself, so that no change to a schema alters what a trace replays:
`{'guess':4}`, or `search{'query':'alpha'}` for a tool's call. It is JSON with the quotes that read better
inside a lock file's own.
"""

import json
import re
import sys
import threading
from collections.abc import Callable, Iterator
from itertools import cycle
from types import FrameType
from typing import Any

from anarres_adapters.formats.openenv import actions
from anarres_adapters.formats.openenv.connection import Connection, Failed, Step
from anarres_adapters.formats.openenv.contract import Contract
from anarres_adapters.formats.openenv.mentions import with_mentions
from anarres_adapters.formats.openenv.observations import comparable
from anarres_adapters.formats.openenv.schemas import only
from anarres_adapters.formats.openenv.server import Server
from anarres_adapters.worker.places import is_users

_DRAWS, _MOST_WORDS, _MOST_CHOICES = 128, 32, 128
_ESCAPES = str.maketrans({" ": r"\u0020", "*": r"\u002a", "'": r"\u0027", '"': "'"})


class JsonRepertoire:
    def __init__(self, contract: Contract, accepts: Callable[[Any], bool]) -> None:
        sample = actions.sampler(contract, accepts, "trace")
        first = comparable(contract.first)
        drawn = [with_mentions(sample(first), first, turn) for turn in range(_DRAWS)]
        candidates = [*drawn[: _MOST_WORDS // 2], *actions.empty_actions(contract), *drawn]
        taken = {self.word(each): each for each in candidates if accepts(each)}
        chosen = list(taken.values())[: _MOST_WORDS + 2 * len(contract.tools)] or drawn[:1]
        self.words = list(map(self.word, [*chosen, *filter(accepts, _other_choices(contract, chosen))]))
        self._move_field, self._accepts = actions.move_field(contract), accepts
        self._moves: list[Any] = []

    def learn(self, observation: dict[str, Any]) -> None:
        """Take up the moves that it lists: at the start of a maze, two of four may be legal."""
        if self._move_field is None or len(self._moves) >= _MOST_WORDS:
            return
        for move in actions.listed_moves(observation)[:_MOST_WORDS]:
            if move not in self._moves:
                self._moves.append(move)
                action = {self._move_field: move}
                if self._accepts(action) and (word := self.word(action)) not in self.words:
                    self.words = [*self.words, word]  # a new list, since a search keeps the one that it took

    def action(self, word: str) -> Any:
        tool, brace, rest = word.partition("{")
        value = json.loads(brace + rest.replace("'", '"'))
        return actions.call_of(tool, value) if tool else value

    def word(self, action: Any) -> str:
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


class Relay:
    """Lets a search, which watches its own thread, see the branches that the server's threads take."""

    def __init__(self) -> None:
        self._tracer: Any = None

    def install(self) -> None:
        """Before the server starts. It slows every call, which a replay need not pay for."""
        threading.settrace(self._called)

    def during(self, exchange: Callable[[Any], Step], argument: Any) -> Step:
        self._tracer = sys.gettrace()
        sys.settrace(None)
        try:
            return exchange(argument)
        finally:
            sys.settrace(self._tracer)
            self._tracer = None

    def _called(self, frame: FrameType, event: str, argument: Any) -> Any:
        tracer = self._tracer
        return tracer(frame, event, argument) if tracer and is_users(frame.f_code.co_filename) else None


class Traced:
    """One instance of the environment. The wire does not tell a truncation from an ending."""

    def __init__(self, server: Server, relay: Relay, repertoire: JsonRepertoire) -> None:
        self._connection, self._relay, self._repertoire = Connection(server), relay, repertoire
        self.whole: dict[str, Any] = {}
        """The last observation as a policy gets it."""

    @property
    def unwrapped(self) -> Any:
        return self._connection.server.inside.environment

    def reset(self, seed: int) -> tuple[Any, dict[str, Any]]:
        return comparable(self._exchange(self._connection.reset, seed).observation), {}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        step = self._exchange(self._connection.step, action)
        return comparable(step.observation), step.reward or 0.0, step.done, False, {}

    def close(self) -> None:
        self._connection.close()

    def _exchange(self, exchange: Callable[[Any], Step], argument: Any) -> Step:
        try:
            step = self._relay.during(exchange, argument)
        except Failed as failure:
            raise (failure.raised if isinstance(failure.raised, Exception) else failure) from None
        self.whole = step.whole
        self._repertoire.learn(step.observation)
        return step
