"""In the worker: a shard's attempts, on a server of their own."""

import math
import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, TypedDict, cast

from anarres_adapters.api.measuring import Attempt, Ending, Outcome, ProbeRequest, failed
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.openenv import actions
from anarres_adapters.formats.openenv.connection import Connection, Failed, Rejected, Step
from anarres_adapters.formats.openenv.contract import Contract, contract_of
from anarres_adapters.formats.openenv.conversation import Conversation
from anarres_adapters.formats.openenv.episodes import holding, policy_for, steps
from anarres_adapters.formats.openenv.observations import comparable
from anarres_adapters.formats.openenv.package import Package
from anarres_adapters.formats.openenv.server import serving
from anarres_adapters.policies.carryover import carries_state
from anarres_adapters.policies.chat import Stopped
from anarres_adapters.policies.policy import NonFinite, Policy
from anarres_adapters.policies.replies import EndpointError
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.rollout.values import fingerprint
from anarres_adapters.worker.failure import of_exception

_TRIED_SEEDS = range(8)


class Tried(TypedDict):
    starts_look_alike: bool
    has_tools: bool
    carries_state: bool


def try_policy(package: Package, request: ProbeRequest) -> Tried:
    """Raises for a policy whose actions never fit."""
    root, spec = os.getcwd(), request["policy"]
    with serving(package, seed=0) as server:
        contract = contract_of(server)
        policy = policy_for(spec, server, contract, request["arguments"], root)
        with Connection(server) as connection:
            firsts = [connection.reset(seed) for seed in _TRIED_SEEDS]
        if spec["kind"] != "openai":
            chosen = (_first_action(policy, seed, first) for seed, first in enumerate(firsts))
            if not any(server.inside.accepts(last := action) for action in chosen):
                raise AnarresError(
                    f"`{spec['name']}` gives actions that the server refuses, such as {last!r:.200}. "
                    "Give a policy that returns a dict, or an Action, that fits the action schema."
                )
        return {
            "starts_look_alike": len({fingerprint(comparable(first.observation)) for first in firsts}) == 1,
            "has_tools": bool(contract.tools),
            "carries_state": carries_state(policy, [first.whole for first in firsts]),
        }


def _first_action(policy: Policy, seed: int, first: Step) -> Any:
    seed_globals(seed)
    policy.begin(0, seed)
    action = actions.plain(policy.act((0,), (first.whole,))[0])
    policy.end(0)
    return action


def play_shard(package: Package, request: ProbeRequest, attempts: Sequence[Attempt]) -> list[Outcome]:
    root, outcomes = os.getcwd(), []
    with serving(package, seed=0) as server:
        contract = contract_of(server)
        policy = policy_for(request["policy"], server, contract, request["arguments"], root)
        with Connection(server) as connection:
            for attempt in attempts:
                try:
                    outcomes.append(_Play(connection, contract, policy, request).of(attempt))
                except EndpointError as error:
                    outcomes.append(failed(str(error)))
                except Exception as error:
                    server.require_running()
                    connection.close()  # an instance that raised is not to be trusted again
                    outcomes.append(failed(of_exception(error)))
    return outcomes


class _Play:
    """One attempt."""

    def __init__(
        self, connection: Connection, contract: Contract, policy: Policy, request: ProbeRequest
    ) -> None:
        self._connection, self._contract, self._policy = connection, contract, policy
        self._max_steps: int = request["arguments"]["max_steps"]
        self._rewards: list[float] = []

    def of(self, attempt: Attempt) -> Outcome:
        policy, malformed = self._policy, False
        seed_globals(attempt["task"]["reset_seed"])
        first = last = self._connection.reset(attempt["task"]["reset_seed"])
        seed_globals(attempt["seed"])
        policy.begin(0, attempt["seed"])
        try:
            for last in steps(self._connection, first, policy, self._max_steps):
                self._rewards.append(last.reward or 0.0)
            ending: Ending = "terminated" if last.done else "capped"
        except Rejected:
            ending, malformed = "terminated", True
        except NonFinite as error:
            return failed(str(error), "non_finite")
        except Stopped as stop:
            ending = stop.ending or "truncated"
        finally:
            policy.end(0)
        taken = len(self._rewards)
        chat = policy.chat if isinstance(policy, Conversation) else None
        if chat:
            chat.finish()
        if malformed or ending not in ("terminated", "capped"):
            self._forfeit(last)
        reward = sum(self._rewards, 0.0)
        if not math.isfinite(reward):
            return failed("a reward is not finite", "non_finite")
        outcome: Outcome = {
            "reward": reward,
            "cost": chat.tokens if chat else taken,
            "ending": ending,
            "failure": None,
            "start": fingerprint(comparable(first.observation)),
        }
        own = {"steps": taken, "malformed": malformed, "server_sampling": chat and chat.server_sampling}
        paid = self._rewards or [0.0]
        extremes = {"least_step_reward": min(paid), "greatest_step_reward": max(paid)}
        return cast(Outcome, {**outcome, **own, **extremes})

    def _forfeit(self, last: Step) -> None:
        """Play on with the empty action and count only penalties, which giving up must not dodge."""
        idle = holding(actions.empty_actions(self._contract)[0])
        idle.begin(0, 0)
        with suppress(Rejected):
            try:
                for step in steps(self._connection, last, idle, self._max_steps - len(self._rewards)):
                    self._rewards.append(min(step.reward or 0.0, 0.0))
            except Failed:
                self._connection.close()  # the policy had failed by then, and that stands
