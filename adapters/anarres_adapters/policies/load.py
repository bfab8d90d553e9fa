"""Building a policy for an environment, in the environment's interpreter."""

import re
from functools import partial
from typing import Any

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.options import PolicySpec
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.policies import onnx, sb3
from anarres_adapters.policies.importing import imported, own_files
from anarres_adapters.policies.policy import Policy, Scripted
from anarres_adapters.policies.python import from_object
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.spaces import sampling as actions


def load(spec: PolicySpec, env: Any, arguments: Arguments, seed: int = 0) -> Policy:
    """`arguments` may hold those of `policies.arguments`, and `seed` should differ from shard to shard.

    A Python policy needs nothing of `env`, but its actions must fit `env.action_space` if there is one.
    """
    if spec["kind"] == "noop":
        return Scripted(lambda seed: partial(actions.noop, env.action_space))
    if spec["kind"] == "random":
        return Scripted(partial(actions.sampler, env.action_space))
    if spec["kind"] == "python":
        return _python(spec, env, arguments.get("execution_horizon"))
    if spec["kind"] == "sb3":
        return sb3.load(spec["target"], env, arguments)
    if spec["kind"] == "onnx":
        return onnx.load(spec["target"], env, arguments, seed)
    raise AnarresError(f"`{spec['name']}` cannot act in this kind of environment. Choose another policy.")


def _python(spec: PolicySpec, env: Any, horizon: int | None) -> Policy:
    with own_files(spec):
        # Weights drawn at import or construction must be the same in every shard.
        seed_globals(0)
        target = imported(spec["target"])
        seed_globals(0)
        return from_object(target, env, horizon, re.split("[.:]", spec["target"])[0])


def load_oracle(arguments: Arguments, env: Any) -> Policy:
    """The `oracle` among `qualify`'s arguments, as both qualification and traces play it."""
    return load(arguments["oracle"], env, {**arguments, "deterministic": True})
