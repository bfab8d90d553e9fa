"""In the worker: one WebSocket to the server, and so one instance of the environment."""

import json
from contextlib import suppress
from typing import Any, NamedTuple

from anarres_adapters.common.errors import WorkerError
from anarres_adapters.formats.openenv.server import Server
from anarres_adapters.formats.openenv.websocket import HungUp, WebSocket
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.heartbeat import beat
from anarres_adapters.worker.secrets.redaction import redacted


class Step(NamedTuple):
    """The answer to a reset or a step."""

    observation: dict[str, Any]
    reward: float | None
    done: bool

    @property
    def whole(self) -> dict[str, Any]:
        """The observation as its schema has it, with the two fields that travel outside."""
        return {**self.observation, "reward": self.reward, "done": self.done}


class Rejected(Exception):
    """The policy gave no action that the environment takes. That is the policy's failure."""


class Failed(WorkerError):
    """The environment raised, or the server hung up. `raised` is the exception, where that is known."""

    def __init__(self, message: str, raised: BaseException | None = None) -> None:
        super().__init__(redacted(message))
        self.raised = raised


class Connection:
    """Opens on first use. By default a server takes one at a time, so close it before opening another."""

    def __init__(self, server: Server) -> None:
        self.server = server
        self._socket: WebSocket | None = None

    def __enter__(self) -> "Connection":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def reset(self, seed: int, **options: Any) -> Step:
        # An episode's id is otherwise drawn at random, and often shows in observations.
        return self._ask("reset", {"seed": seed, "episode_id": f"episode-{seed}", **options})

    def step(self, action: Any) -> Step:
        if not self.server.inside.accepts(action):
            raise Rejected("the action does not fit the action schema")
        return self._ask("step", action)

    def close(self) -> None:
        if self._socket is not None:
            with suppress(WorkerError):
                self._socket.send('{"type": "close"}')
                self._socket.close()
            self._socket = None

    def _open(self) -> WebSocket:
        try:
            return WebSocket(self.server, "/ws")
        except HungUp as refusal:
            cause = f" ({of_exception(refusal.__cause__)})" if refusal.__cause__ else ""
            raise Failed(
                f"its server takes no WebSocket at /ws{cause}. Make the app with OpenEnv's `create_app`"
            ) from None

    def _ask(self, kind: str, data: dict[str, Any]) -> Step:
        inside = self.server.inside
        inside.raised = None
        self._socket = self._socket or self._open()
        self._socket.send(json.dumps({"type": kind, "data": data}))
        try:
            reply = json.loads(self._socket.receive())
        except HungUp as closed:
            inside.raised = inside.raised or closed.__cause__
            reply = {"type": "error", "data": {"message": "the server hung up"}}
        beat()
        match reply:
            case {"type": "observation", "data": {"observation": dict(observation), **rest}} if isinstance(
                reward := rest.get("reward"), (int, float, type(None))
            ):
                reward = inside.non_finite if reward is None else float(reward)
                return Step(observation, reward, bool(rest.get("done")))
            case _ if inside.raised is not None:
                raise Failed(
                    f"its {kind} failed: {of_exception(inside.raised)}", inside.raised
                ) from inside.raised
            case {"type": "error", "data": {"code": "VALIDATION_ERROR"}} if kind == "step":
                raise Rejected("the server refused the action")
            case {"type": "error", "data": {"message": message}}:
                raise Failed(f"its {kind} failed: {message}")
        raise Failed(f"its {kind} was answered with something other than an observation and a number")
