"""Python policies: a callable, or a class or object with any of the four predict methods."""

import importlib
import inspect
import re
from collections import deque
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

from anarres_adapters.api.measuring import derived_seed
from anarres_adapters.api.options import PolicySpec
from anarres_adapters.common import introspection
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.authored import rlmesh_base
from anarres_adapters.policies.generators import Generators
from anarres_adapters.policies.importing import imported, own_files
from anarres_adapters.policies.policy import SLOTS, Policy
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.spaces.fitting import SpaceMismatch, fitter
from anarres_adapters.spaces.model import kind
from anarres_adapters.spaces.tensors import split, stack

# By preference, when one action of each prediction is used and when more are.
_STEPWISE = ("predict_batch", "predict", "predict_chunk_batch", "predict_chunk")
_CHUNKED = ("predict_chunk_batch", "predict_chunk")


def load(spec: PolicySpec, env: Any, horizon: int | None) -> Policy:
    with own_files(spec):
        # Weights drawn at import or construction must be the same in every shard.
        seed_globals(0)
        target = imported(spec["target"])
        seed_globals(0)
        return _from_object(target, env, horizon, re.split("[.:]", spec["target"])[0])


def _from_object(target: Any, env: Any, horizon: int | None, package: str) -> Policy:
    """`horizon` is how many actions of a chunk to take; None means all of a declared `native_chunk`."""
    model = _instance(target) if inspect.isclass(target) else target
    horizon = horizon or getattr(model, "native_chunk", None) or 1
    policy: Policy
    if rlmesh_base(type(model), "ModelBase"):
        policy = RLMeshPolicy(model, env, horizon, _Hooks(None))
    elif rlmesh_base(type(getattr(model, "spec", None)), "ModelSpec"):
        wrapped = importlib.import_module("rlmesh.numpy").Model(model, on_episode_end=lambda: None)
        policy = RLMeshPolicy(wrapped, env, horizon, _Hooks(model))
    else:
        policy = PythonPolicy(model, getattr(env, "action_space", None), horizon)
    return Reseeded(policy, Generators(model, env, package))


def _instance(cls: type) -> Any:
    try:
        introspection.signature(cls).bind()
    except TypeError as error:
        raise AnarresError(
            f"{cls.__name__}() cannot be built ({error}). Give its arguments defaults, or name an instance."
        ) from None
    model = cls()
    if callable(getattr(model, "load", None)) and not rlmesh_base(cls, "ModelBase"):
        try:
            introspection.signature(model.load).bind()
        except TypeError:
            return model  # a `load(path)` is the class's own business, not the hook of that name
        model.load()
    return model


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(introspection.signature(function).parameters)
    except ValueError:  # a built-in has no signature
        return []


class _Hooks:
    """A model's `reset`, called before each episode, and its `on_episode_end`, called after."""

    def __init__(self, model: Any) -> None:
        found = {name: getattr(model, name, None) for name in ("reset", "on_episode_end")}
        self._hooks = {name: (hook, _parameters(hook)) for name, hook in found.items() if callable(hook)}
        # A hook that is not told which episode it is for clears the state of them all.
        self.allow_batches = all("episode_id" in parameters for _, parameters in self._hooks.values())

    def call(self, name: str, seed: int) -> None:
        if name in self._hooks:
            hook, parameters = self._hooks[name]
            offered = {"episode_id": str(seed), "seed": seed}
            hook(**{key: value for key, value in offered.items() if key in parameters})


class Reseeded(Policy):
    """A policy whose own generators are seeded for each episode, as the global ones are."""

    def __init__(self, policy: Policy, generators: Generators) -> None:
        self._policy, self._generators, self.slots = policy, generators, policy.slots
        self._seeds: dict[int, int] = {}
        self._has_acted = self._has_ended = False

    def begin(self, slot: int, seed: int) -> None:
        self._seeds[slot] = seed
        self._generators.seed(seed)
        self._policy.begin(slot, seed)

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        actions = self._policy.act(slots, observations)
        if self._has_acted:
            return actions
        self._has_acted = True
        if not self._generators.search():
            return actions
        # It made a generator on first use, so these actions are every shard's. Start again.
        for slot in slots:
            self._policy.end(slot)
            seed_globals(self._seeds[slot])
            self.begin(slot, self._seeds[slot])
        return self._policy.act(slots, observations)

    def end(self, slot: int) -> None:
        self._policy.end(slot)
        if not self._has_ended:
            self._has_ended = True
            self._generators.search()


class PythonPolicy(Policy):
    def __init__(self, model: Any, action_space: Any, horizon: int) -> None:
        self._hooks = _Hooks(model)
        names = [name for name in (_CHUNKED if horizon > 1 else _STEPWISE) if hasattr(model, name)]
        if not names and horizon > 1:
            raise SpaceMismatch(
                f"it is to take {horizon} actions of each chunk, but has no predict_chunk or "
                "predict_chunk_batch. Add one, or drop `native_chunk` and --execution-horizon"
            )
        if not names and not callable(model):
            raise SpaceMismatch(f"it is neither callable nor has one of {', '.join(sorted(_STEPWISE))}")
        name = names[0] if names else "__call__"
        self._predict = getattr(model, name) if names else model
        self._batched, self._chunked = name.endswith("batch"), "chunk" in name
        self._native_chunk = getattr(model, "native_chunk", None)
        if self._native_chunk and horizon > self._native_chunk:
            raise SpaceMismatch(
                f"--execution-horizon {horizon} is longer than its native_chunk, {self._native_chunk}"
            )
        parameters = _parameters(self._predict)
        self._takes_context = "context" in parameters
        extra = [parameter for parameter in parameters[1:] if "horizon" in parameter]
        self._keywords = {extra[0]: horizon} if self._chunked and extra else {}
        self.slots = SLOTS if self._batched and self._hooks.allow_batches else 1
        self._horizon, self._fit = horizon, fitter(action_space)
        self._tuples = kind(action_space) == "Tuple"
        self._queues: dict[int, deque[Any]] = {}
        self._contexts: dict[int, dict[str, Any]] = {}

    def begin(self, slot: int, seed: int) -> None:
        self._hooks.call("reset", seed)
        self._queues[slot] = deque()
        self._contexts[slot] = {
            "episode_id": str(seed),
            "episode_seed": seed,
            "predict_index": -1,
            "state": {},
        }

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        if not self._chunked:
            return [self._fit(action) for action in self._predictions(slots, observations)]
        due = {slot: seen for slot, seen in zip(slots, observations, strict=True) if not self._queues[slot]}
        if due:
            for slot, chunk in zip(due, self._predictions(list(due), list(due.values())), strict=True):
                # Fitting copies them, and the policy may write its next chunk into the same buffer.
                self._queues[slot].extend(map(self._fit, self._frames(chunk)[: self._horizon]))
        return [self._queues[slot].popleft() for slot in slots]

    def end(self, slot: int) -> None:
        self._hooks.call("on_episode_end", self._contexts[slot]["episode_seed"])

    def _predictions(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        keywords: dict[str, Any] = self._keywords
        if self._takes_context:
            contexts = [self._next_context(slot) for slot in slots]
            keywords = {**keywords, "context": contexts if self._batched else contexts[0]}
        if not self._batched:
            return (self._predict(observations[0], **keywords),)
        rows = self._rows(self._predict(stack(observations), **keywords), "batch")
        if len(rows) != len(slots):
            raise SpaceMismatch(f"it returned {len(rows)} rows for a batch of {len(slots)} observations")
        return rows

    def _next_context(self, slot: int) -> dict[str, Any]:
        context = self._contexts[slot]
        context["predict_index"] += 1
        return {**context, "predict_seed": derived_seed(context["episode_seed"], context["predict_index"])}

    def _frames(self, chunk: Any) -> list[Any]:
        frames = self._rows(chunk, "chunk")
        if not frames or len(frames) != (self._native_chunk or len(frames)):
            declared = f", and its native_chunk is {self._native_chunk}" if self._native_chunk else ""
            raise SpaceMismatch(f"it returned a chunk of {len(frames)} actions{declared}")
        return frames

    def _rows(self, value: Any, what: str) -> list[Any]:
        try:
            return split(value, self._tuples)
        except (TypeError, ValueError):
            raise SpaceMismatch(f"its {what} of actions has no leading axis of one length") from None


class RLMeshPolicy(Policy):
    """An `rlmesh.Model`, through its own session, which applies its adapter, framework and chunking."""

    def __init__(self, model: Any, env: Any, horizon: int, hooks: _Hooks) -> None:
        # The session only reads the contract: the rollout resets and steps the real environment.
        contract = SimpleNamespace(
            metadata=getattr(env, "metadata", None),
            observation_space=getattr(env, "observation_space", None),
            action_space=getattr(env, "action_space", None),
            reset=lambda **_: (None, {}),
            step=None,
        )
        self._session = model.session(contract, execution_horizon=horizon)
        self._fit, self._hooks, self._seed = fitter(contract.action_space), hooks, 0

    def begin(self, slot: int, seed: int) -> None:
        self._seed = seed
        self._session.reset(seed=seed)
        self._hooks.call("reset", seed)

    def end(self, slot: int) -> None:
        self._hooks.call("on_episode_end", self._seed)

    def act(self, slots: Sequence[int], observations: Sequence[Any]) -> Sequence[Any]:
        return (self._fit(self._session.predict(observations[0])),)
