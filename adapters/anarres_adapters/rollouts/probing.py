"""Probing a source whose variants are played with `reset` and `step`.

A task is a variant and a reset seed.
"""

import argparse
import sys
from collections.abc import Sequence
from itertools import groupby
from typing import Any

from anarres_adapters.errors import AnarresError
from anarres_adapters.measuring import (
    Attempt,
    Check,
    Outcome,
    Plan,
    ProbeRequest,
    Qualification,
    derived_seed,
)
from anarres_adapters.policies import arguments as policy_arguments
from anarres_adapters.protocol import Session, Source
from anarres_adapters.rollouts import variants

COST_UNIT = "environment steps"
QUALIFIED_WITH = ("variant", "env_kwargs", "wrapper", "timeout")
SHARD_SIZE = 128

# Slow to import and safe to fork after: where a trial needed one, it is imported once for all shards.
_PRELOADABLE = (
    *("gymnasium.envs.box2d", "gymnasium.envs.classic_control", "gymnasium.envs.mujoco"),
    *("mujoco", "onnxruntime", "pandas", "pygame", "scipy", "stable_baselines3", "torch"),
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    variants.add_arguments(parser)
    policy_arguments.add_arguments(parser)


def refuse(request: ProbeRequest) -> None:
    policy_arguments.refuse(request["policy"], request["arguments"])


def plan(opener: variants.Opener, session: Session, request: ProbeRequest, _: Qualification) -> Plan:
    arguments = request["arguments"]
    trial = session.call(
        try_all, variants.name_of(opener), session.source, request, timeout=arguments["timeout"]
    )
    names, count = list(trial["lanes"]), arguments["tasks"]
    first_seed = derived_seed(arguments["seed"], "reset")
    tasks = [
        {"task_id": f"{name}/{number}", "variant": name, "reset_seed": first_seed + number}
        for position, name in enumerate(names)
        for number in range(len(range(position, count, len(names))))
    ]
    covered: Check = {
        "check_id": "variants_covered",
        "category": "measurement",
        "status": "pass" if len(names) == trial["variants"] else "fail",
        "severity": "warning",
        "summary": f"{len(names)} of {trial['variants']} variants have a task",
    }
    # Attempts that take seconds each are better spread over more processes than batched.
    size = SHARD_SIZE if count * arguments["group_size"] > 2 * SHARD_SIZE else SHARD_SIZE // 4
    setup = {"lanes": trial["lanes"], "preload": trial["preload"]}
    return {"tasks": tasks, "shard_size": size, "setup": setup, "checks": [covered]}


def attempt(
    opener: variants.Opener, session: Session, request: ProbeRequest, setup: Any, attempts: Sequence[Attempt]
) -> list[Outcome]:
    outcomes: list[Outcome] = []
    # Each variant gets a process of its own, since running one can change another.
    for name, group in groupby(attempts, key=lambda attempt: attempt["task"]["variant"]):
        outcomes += session.call(
            play_variant,
            variants.name_of(opener),
            session.source,
            request,
            setup["lanes"][name],
            list(group),
            preload=setup["preload"],
            timeout=request["arguments"]["timeout"],
        )
    return outcomes


def try_all(opener: str, source: Source, request: ProbeRequest) -> dict[str, Any]:
    """In the worker: refuse a policy that does not fit, and find how many lanes each variant can have."""
    from anarres_adapters.worker.isolation import isolated

    arguments = request["arguments"]
    chosen = variants.configured(opener, source, arguments)
    # What need not build on every machine is left out on all of them, unless it is asked for.
    names = [n for n in chosen if arguments["variant"] or not variants.matches(n, arguments["unchecked"])]
    if not names:
        raise AnarresError(
            "every variant is `unchecked` in the settings. Name those to probe with --variant."
        )
    used = names[: arguments["tasks"]]
    trials = dict(isolated(lambda name: _try(chosen[name], request), used, jobs=arguments["jobs"]))
    for name in used:
        if trials[name].error_type:
            way_out = " To probe only some variants, give --variant." if len(used) > 1 else ""
            raise AnarresError(f"{name}: {trials[name].error}.{way_out}")
    # A crash or a hang may be one seed's, so it is for the attempts to find.
    found = {name: trials[name].value or {"lanes": 1, "preload": []} for name in used}
    return {
        "variants": len(names),
        "lanes": {name: trial["lanes"] for name, trial in found.items()},
        "preload": sorted({module for trial in found.values() for module in trial["preload"]}),
    }


def _try(variant: variants.Configured, request: ProbeRequest) -> dict[str, Any]:
    from anarres_adapters.policies.load import load
    from anarres_adapters.policies.policy import Misfit, NonFinite
    from anarres_adapters.rollouts.episodes import interference
    from anarres_adapters.worker.failure import of_exception

    name = request["policy"]["name"]
    try:
        env = variant.make()
    except Exception as error:
        raise AnarresError(f"it cannot be made: {of_exception(error)}") from None
    try:
        seen = env.reset(seed=0)[0]
    except Exception:
        env.observation_space.seed(0)
        seen = env.observation_space.sample()
    policy = None
    try:
        policy = load(request["policy"], env, request["arguments"])
        # Two rows, or a function that ignores the batch axis could pass for one that has it.
        lanes = list(range(min(policy.lanes, 2)))
        for lane in lanes:
            policy.begin(lane, lane)
        policy.act(lanes, [seen] * len(lanes))
    except NonFinite:
        pass
    except Exception as error:
        cause = of_exception(error).rstrip(".")
        if policy is None and not isinstance(error, Misfit):
            raise AnarresError(f"the policy `{name}` does not load: {cause}") from None
        raise AnarresError(
            f"the policy `{name}` does not fit: {cause}. Choose another policy, or adapt the environment "
            "with --wrapper"
        ) from None
    assert policy is not None
    try:
        # Instances that share state would spoil each other's episodes.
        width = policy.lanes if policy.lanes == 1 or interference(variant.make) is None else 1
    except Exception:
        width = 1
    return {"lanes": width, "preload": [module for module in _PRELOADABLE if module in sys.modules]}


def play_variant(
    opener: str, source: Source, request: ProbeRequest, lanes: int, attempts: list[Attempt]
) -> list[Outcome]:
    """In the worker: attempts on one variant."""
    from anarres_adapters.policies.load import load
    from anarres_adapters.policies.seeding import seed_globals
    from anarres_adapters.rollouts.attempts import play

    seed_globals(0)
    make = variants.configured(opener, source, request["arguments"])[attempts[0]["task"]["variant"]].make
    env = make()
    policy = load(request["policy"], env, request["arguments"])
    policy.lanes = min(policy.lanes, lanes)
    return play(make, env, policy, attempts, request["arguments"]["max_steps"])
