"""Building a policy for an environment, in the environment's interpreter."""

import importlib
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial, reduce
from typing import Any

from anarres_adapters import actions
from anarres_adapters.errors import AnarresError
from anarres_adapters.measuring import Arguments, PolicySpec
from anarres_adapters.policies import names, normalization, onnx, sb3
from anarres_adapters.policies.policy import Policy, Scripted
from anarres_adapters.policies.python import from_object
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.worker.imports import working_tree


def load(spec: PolicySpec, env: Any, arguments: Arguments, seed: int = 0) -> Policy:
    """`arguments` may hold those of `policies.arguments`, and `seed` should differ from shard to shard.

    A Python policy needs nothing of `env`, but its actions must fit `env.action_space` if there is one.
    """
    if spec["kind"] in ("random", "noop"):
        if spec["kind"] == "noop":
            return Scripted(lambda seed: partial(actions.noop, env.action_space))
        return Scripted(partial(actions.sampler, env.action_space))
    if spec["kind"] == "python":
        return _python(spec, env, arguments.get("execution_horizon"))
    if spec["kind"] in ("sb3", "onnx"):
        normalize = normalization.read(arguments.get("vecnormalize"), env.observation_space)
        if spec["kind"] == "onnx":
            return onnx.load(spec["target"], env, normalize, seed)
        return sb3.load(spec["target"], env, normalize, bool(arguments.get("deterministic")))
    raise AnarresError(f"`{spec['name']}` cannot act in this kind of environment. Choose another policy.")


def _python(spec: PolicySpec, env: Any, horizon: int | None) -> Policy:
    with working_tree(), _imported_from(spec):
        # Weights drawn at import or construction must be the same in every shard.
        seed_globals(0)
        target = imported(spec["target"])
        seed_globals(0)
        return from_object(target, env, horizon)


@contextmanager
def _imported_from(spec: PolicySpec) -> Iterator[None]:
    """The module that loads must be the one whose revision was verified, not a namesake beside the source."""
    root, module = spec["root"], spec["target"].partition(":")[0]
    if root is None:
        yield
        return
    sys.path.insert(0, root)
    try:
        yield
    finally:
        sys.path.remove(root)
    stem = os.path.join(root, *module.split("."))
    loaded = sys.modules[module].__file__
    if loaded not in (f"{stem}.py", os.path.join(stem, "__init__.py")):
        raise AnarresError(
            f"`import {module}` gives {loaded}, which the environment has imported, and not the policy "
            f"in {root}. Give the policy a module of its own, with another name."
        )


def imported(name: str) -> Any:
    """The object that `MODULE:NAME` names."""
    module_name, _, attribute = name.partition(":")
    try:
        module = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise AnarresError(
            f"`{name}`: there is no module `{module_name}` under the project's root or in {sys.executable}. "
            "Check the name, or install it there."
        ) from None
    try:
        return reduce(getattr, attribute.split("."), module)
    except AttributeError:
        raise AnarresError(f"`{name}`: the module has no `{attribute}`. Check the name.") from None


def single(name: str, env: Any, root: str | None = None) -> Callable[[Any], Any]:
    """One episode's function from an observation to an action. A file's path starts from `root`."""
    policy = load(names.parse(name, root or os.getcwd()), env, {"deterministic": True})
    policy.begin(0, 0)
    return lambda observation: policy.act((0,), (observation,))[0]
