"""In the worker: trying a policy before a probe, and playing a shard."""

import sys
from contextlib import suppress
from copy import deepcopy
from functools import partial
from typing import Any, TypedDict

from anarres_adapters.api import rewards
from anarres_adapters.api.measuring import Attempt, Outcome, ProbeRequest
from anarres_adapters.api.protocol import Source
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.gymnasium.plugins import loads_plugins
from anarres_adapters.policies.carryover import carries_state
from anarres_adapters.policies.load import load
from anarres_adapters.policies.policy import Misfit, NonFinite, Policy, Scripted
from anarres_adapters.policies.seeding import global_states, seed_globals
from anarres_adapters.rollout import survey, variants
from anarres_adapters.rollout.attempts import play
from anarres_adapters.rollout.episodes import interference
from anarres_adapters.rollout.gym_env import GymEnv
from anarres_adapters.rollout.values import fingerprint
from anarres_adapters.spaces import sampling as actions
from anarres_adapters.spaces.tensors import in_kind
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.heartbeat import beat
from anarres_adapters.worker.isolation import isolated
from anarres_adapters.worker.secrets.redaction import redacted

# Slow to import and safe to fork after: where a trial needed one, it is imported once for all shards.
_PRELOADABLE = (
    *("gymnasium.envs.box2d", "gymnasium.envs.mujoco", "mujoco", "onnxruntime"),
    *("pandas", "pygame", "scipy", "stable_baselines3", "torch"),
)
_OBSERVED_STEPS, _STRIDE = 112, 7


class Manner(TypedDict):
    """How a variant must be played."""

    lanes: int
    uses_globals: bool


def try_all(opener: str, source: Source, request: ProbeRequest) -> dict[str, Any]:
    """Refuse a policy that does not fit, and find how each variant must be played."""
    arguments = request["arguments"]
    chosen = variants.configured(opener, source, arguments)
    # What need not build on every machine is left out on all of them, unless it is asked for.
    names = [n for n in chosen if arguments["variant"] or not variants.matches(n, arguments["unchecked"])]
    if not names:
        raise AnarresError(
            "every variant is `unchecked` in the settings. Name those to probe with --variant."
        )
    used = names[: arguments["tasks"]]
    trials = dict(isolated(lambda name: _try(chosen[name], request, len(used)), used, jobs=arguments["jobs"]))
    for name in used:
        if trials[name].error:
            way_out = " To probe only some variants, give --variant." if len(used) > 1 else ""
            raise AnarresError(f"{name}: {redacted(str(trials[name].error)).rstrip('.')}.{way_out}")
    surveys = [trials[name].value["survey"] for name in used if trials[name].value["survey"]]
    return {
        "variants": len(names),
        "manners": {name: trials[name].value["manner"] for name in used},
        "preload": sorted({module for name in used for module in trials[name].value["preload"]}),
        "carries_state": any(trials[name].value["carries_state"] for name in used),
        "survey": {
            "rewards": rewards.union(each["rewards"] for each in surveys),
            "returns": [value for each in surveys for value in each["returns"]],
        },
    }


def _try(variant: variants.Configured, request: ProbeRequest, variant_count: int) -> dict[str, Any]:
    name, arguments, carries = request["policy"]["name"], request["arguments"], False
    try:
        env = variant.make()
    except Exception as error:
        raise AnarresError(f"it cannot be made: {of_exception(error)}") from None
    try:
        policy = load(request["policy"], env, request["arguments"])
    except Misfit as error:
        raise _misfit(name, str(error)) from None
    except Exception as error:
        raise AnarresError(f"the policy `{name}` does not load: {of_exception(error)}") from None
    preload = [module for module in _PRELOADABLE if module in sys.modules]
    if loads_plugins():  # these import Gymnasium, and so its plugins
        preload = [module for module in preload if not module.startswith(("gymnasium", "stable_baselines3"))]
    # A NaN, a crash or a hang may be this seed's alone, so those are for the attempts to find.
    if not isinstance(policy, Scripted):
        ((_, acted),) = isolated(lambda env: _act_once(policy, env), [env])
        if acted.error_type not in (None, NonFinite.__name__, SystemExit.__name__):
            raise _misfit(name, str(acted.error))
        reload = partial(load, request["policy"], env, arguments)
        ((_, carried),) = isolated(lambda env: carries_state(policy, _some_observations(env), reload), [env])
        carries = carried.value is not False  # a crash or a hang shows nothing either way
    ((_, touched),) = isolated(_touches_globals, [env])
    manner: Manner = {"lanes": _safe_lanes(policy, variant), "uses_globals": touched.value is not False}
    attempts = -(-arguments["tasks"] // variant_count) * arguments["group_size"]
    steps = survey.STEPS // variant_count
    ((_, surveyed),) = isolated(
        partial(survey.survey, attempts=attempts, steps=steps, seed=arguments["seed"]),
        [lambda: GymEnv(variant.make())],
    )
    return {"manner": manner, "preload": preload, "carries_state": carries, "survey": surveyed.value}


def _touches_globals(env: Any) -> bool:
    """An environment that draws on them at any step repeats only if its `reset` seeds them."""
    seed_globals(1)
    before = fingerprint(global_states())
    env.reset(seed=0)
    return fingerprint(global_states()) != before


def _misfit(name: str, cause: str) -> AnarresError:
    return AnarresError(
        f"the policy `{name}` does not fit: {cause.rstrip('.')}. Choose another policy, or "
        "adapt the environment with --wrapper"
    )


def _first_observation(env: Any) -> Any:
    try:
        return env.reset(seed=0)[0]
    except Exception:  # that is no fault of the policy, and may be this seed's alone
        env.observation_space.seed(0)
        return env.observation_space.sample()


def _some_observations(env: Any) -> list[Any]:
    """Spread over random play, since a policy may draw only in some states."""
    found, sample = [deepcopy(_first_observation(env))], actions.sampler(env.action_space, 0)
    with suppress(Exception):
        seen = found[0]
        for step in range(1, _OBSERVED_STEPS):
            seen, _, terminated, truncated, _ = env.step(in_kind(sample(), seen))
            if terminated or truncated:
                seen = env.reset(seed=step)[0]
            if step % _STRIDE == 0:
                found.append(deepcopy(seen))
            beat()
    return found


def _act_once(policy: Policy, env: Any) -> None:
    seen = _first_observation(env)
    # Two rows, or a function that ignores the batch axis could pass for one that has it.
    lanes = list(range(min(policy.lanes, 2)))
    for lane in lanes:
        policy.begin(lane, lane)
    policy.act(lanes, [seen] * len(lanes))
    for lane in lanes:
        policy.end(lane)


def _safe_lanes(policy: Policy, variant: variants.Configured) -> int:
    """Instances that share state would spoil each other's episodes, so those are played one at a time."""
    if policy.lanes == 1:
        return 1
    ((_, outcome),) = isolated(interference, [variant.make])
    return policy.lanes if outcome.error is None and outcome.value is None else 1


def play_variant(
    opener: str, source: Source, request: ProbeRequest, manner: Manner, attempts: list[Attempt]
) -> list[Outcome]:
    """Attempts that are all on one variant."""
    seed_globals(0)
    make = variants.configured(opener, source, request["arguments"])[attempts[0]["task"]["variant"]].make
    env = make()
    policy = load(request["policy"], env, request["arguments"], attempts[0]["seed"])
    policy.lanes = min(policy.lanes, manner["lanes"])
    return play(
        lambda: GymEnv(make()),
        GymEnv(env),
        policy,
        attempts,
        request["arguments"]["max_steps"],
        manner["uses_globals"],
    )
