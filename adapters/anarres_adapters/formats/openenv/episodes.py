"""In the worker: the policies that can act in an OpenEnv package, and playing one episode with one."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.options import PolicySpec
from anarres_adapters.formats.openenv import actions
from anarres_adapters.formats.openenv.connection import Connection, Step
from anarres_adapters.formats.openenv.contract import Contract
from anarres_adapters.formats.openenv.conversation import Conversation
from anarres_adapters.formats.openenv.server import Server, working_in
from anarres_adapters.policies.load import load
from anarres_adapters.policies.model_client import Client
from anarres_adapters.policies.policy import NonFinite, Policy, Scripted
from anarres_adapters.rollout.values import holds_nan
from anarres_adapters.worker.isolation import emit


class Random(Policy):
    def __init__(self, server: Server, contract: Contract) -> None:
        self._server, self._contract = server, contract

    def begin(self, lane: int, seed: int) -> None:
        self._sample = actions.sampler(self._contract, self._server.inside.accepts, seed)

    def act(self, lanes: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        return [self._sample(observations[0])]


def holding(action: Any) -> Policy:
    return Scripted(lambda seed: lambda: action)


def policy_for(
    spec: PolicySpec, server: Server, contract: Contract, arguments: Arguments, root: str
) -> Policy:
    if spec["kind"] == "random":
        return Random(server, contract)
    if spec["kind"] == "noop":
        return holding(actions.empty_actions(contract)[0])
    if spec["kind"] == "openai":
        return Conversation(Client(spec["target"], arguments, beat=lambda: emit(None)), contract)
    with working_in(root):  # its weights lie at paths from there
        return load(spec, None, arguments)


def steps(
    connection: Connection,
    first: Step,
    policy: Policy,
    limit: int,
    sending: Callable[[Any], None] | None = None,
) -> Iterator[Step]:
    """What follows `first`, to the end or for `limit` steps. `sending` hears each action."""
    step = first
    for _ in range(limit):
        if step.done:
            return
        action = actions.plain(policy.act((0,), (step.whole,))[0])
        if holds_nan(action):
            raise NonFinite("the policy's action holds a NaN")
        if sending:
            sending(action)
        step = connection.step(action)
        yield step
