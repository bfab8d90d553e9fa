"""Whether a policy's episodes depend on the episodes before them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from copy import deepcopy
from itertools import cycle, islice
from typing import Any

from anarres_adapters.policies.onnx import OnnxPolicy
from anarres_adapters.policies.policy import Policy
from anarres_adapters.policies.python import Reseeded
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.rollout.values import fingerprint
from anarres_adapters.worker.heartbeat import beat

_EPISODES, _STEPS = 8, 16


def carries_state(
    policy: Policy, observations: Sequence[Any], load: Callable[[int], Policy] | None = None
) -> bool:
    """Whether a policy has a stream of randomness that we cannot seed, such as a JAX key, or a counter.

    Every fresh process would repeat it, so the attempts are independent only if one process plays them all.
    `load` builds the policy from a shard's seed, which an ONNX graph takes unless its nodes have their own.
    """
    if not isinstance(policy, (Reseeded, OnnxPolicy)) or len(set(_episodes(policy, observations))) == 1:
        return False
    if isinstance(policy, OnnxPolicy) and load:
        return _episodes(load(1), observations) == _episodes(load(2), observations)
    return True


def _episodes(policy: Policy, observations: Sequence[Any]) -> list[str]:
    """The actions of several episodes that have one seed and the same observations."""
    return [_episode(policy, observations) for _ in range(_EPISODES)]


def _episode(policy: Policy, observations: Sequence[Any]) -> str:
    chosen = []
    seed_globals(0)
    with suppress(Exception):  # it may not expect observations that ignore its actions
        policy.begin(0, 0)
        try:
            for observation in islice(cycle(observations), _STEPS):
                chosen.append(fingerprint(policy.act((0,), (deepcopy(observation),))[0]))
                beat()
        finally:
            policy.end(0)
    return " ".join(chosen)
