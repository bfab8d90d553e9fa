"""Probing a dataset: a task is a demo's first state, and an attempt a policy's episode from there."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from anarres_adapters.api.measuring import (
    Attempt,
    Check,
    Outcome,
    OwnCoordinate,
    Plan,
    Prober,
    ProbeRequest,
    Qualification,
    derived_seed,
)
from anarres_adapters.api.options import POLICY_OPTIONS, TASKS
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.robomimic import arguments as shared
from anarres_adapters.policies import arguments as policy_arguments

if TYPE_CHECKING:
    from anarres_adapters.formats.robomimic.demos import Layout

_SHARD_SIZE = 8
_SIMULATOR = ("robosuite",)
_OPTIONS = (
    TASKS._replace(default=16),
    *shared.options(
        "start only from this mask's demos",
        "an observation to give the policy (default: all that are recorded, but images)",
    ),
    *POLICY_OPTIONS,
)


def refuse(request: ProbeRequest) -> None:
    policy_arguments.refuse(request["policy"], request["arguments"])


def plan(session: Session, request: ProbeRequest, qualification: Qualification) -> Plan:
    from anarres_adapters.formats.robomimic import checks, episodes, masks, simulated, static
    from anarres_adapters.formats.robomimic.header import has_bounded_actions
    from anarres_adapters.formats.robomimic.simulator import recipe_of
    from anarres_adapters.formats.robomimic.survey import survey

    arguments = request["arguments"]
    found = survey(session, "soundness", arguments["jobs"], arguments["timeout"])
    header = found["header"]
    if cause := simulated.obstacle(found):
        raise AnarresError(f"{header['file']} cannot be probed: {cause}. `anarres qualify` still checks it.")
    if cause := next(static.absent(found, arguments), None):
        raise AnarresError(f"{header['file']}: {cause}. Correct the argument.")
    unplayable = checks.unplayable(static.examine(found, arguments)[1])
    names = [name for name in masks.chosen(header, arguments["mask"]) if name not in unplayable]
    # A sample, since demos lie in the order of their operators; a larger one begins as a smaller does.
    names = sorted(names, key=lambda name: derived_seed(arguments["seed"], name))[: arguments["tasks"]]
    if not names:
        return {"tasks": [], "shard_size": _SHARD_SIZE}

    recorded = {
        key.removeprefix("obs/"): form for key, form in found["layouts"][0].items() if key.startswith("obs/")
    }
    keys = arguments["obs_key"] or [key for key in recorded if not episodes.is_image(key)]
    setup: episodes.Setup = {
        "recipe": recipe_of(header, arguments["import"]),
        "observations": {key: form for key, form in recorded.items() if key in keys},
        "bounded": has_bounded_actions(header),
    }
    try:
        supplied, carries_state = session.call(
            episodes.try_policy,
            *(session.source, setup, request, names[0]),
            preload=_SIMULATOR,
            timeout=arguments["timeout"],
        )
    except AnarresError as error:
        raise AnarresError(f"{header['file']} cannot be probed: {str(error).rstrip('.')}.") from None
    observed = _observations_check(setup["observations"], supplied)
    if arguments["obs_key"] and observed["status"] == "fail":
        raise AnarresError(f"{header['file']}: {observed['summary']}. Choose other keys with --obs-key.")
    tasks = [{"task_id": name} for name in names]
    return {
        "tasks": tasks,
        "shard_size": _SHARD_SIZE,
        "setup": setup,
        "checks": [observed],
        "carries_state": carries_state,
    }


def _observations_check(recorded: "Layout", supplied: dict[str, list[int]]) -> Check:
    faults = [
        f"`{key}` with the shape {supplied[key]}, not {step}" if key in supplied else f"no `{key}`"
        for key, (_, step) in recorded.items()
        if supplied.get(key) != step
    ]
    return {
        "check_id": "observations_supplied",
        "category": "measurement",
        "status": "fail" if faults else "pass",
        "severity": "warning",
        "summary": f"the simulator gives {'; '.join(faults) or f'the policy {len(supplied)} observations'}",
    }


def attempt(
    session: Session, request: ProbeRequest, setup: Any, attempts: Sequence[Attempt]
) -> list[Outcome]:
    from anarres_adapters.formats.robomimic.episodes import play_shard

    return session.call(
        play_shard,
        *(session.source, setup, request, list(attempts)),
        preload=_SIMULATOR,
        timeout=request["arguments"]["timeout"],
    )


PROBER = Prober(
    options=_OPTIONS,
    validate=refuse,
    plan=plan,
    attempt=attempt,
    coordinates=[OwnCoordinate("success_rate", "success", "share")],
)
