"""Qualifying any source whose variants are played with `reset` and `step`."""

from collections import defaultdict
from functools import partial
from typing import Any

from anarres_adapters.api import rewards
from anarres_adapters.api.measuring import Arguments, Check, Qualification, Qualifier, progress
from anarres_adapters.api.options import VARIANT_OPTIONS, VECNORMALIZE, WAIVE, episode_options
from anarres_adapters.api.protocol import Session
from anarres_adapters.checks.env import rules as checks
from anarres_adapters.common.errors import WorkerError
from anarres_adapters.policies import arguments as policy_arguments
from anarres_adapters.rollout import variants
from anarres_adapters.worker import failure_kind

EXCUSED = "it does not build here, which the settings allow"


def qualifier(opener: variants.Opener) -> Qualifier[Arguments]:
    options = (
        *episode_options("10,000, or for the oracle the environment's own limit if longer"),
        VECNORMALIZE._replace(help="the oracle's VecNormalize statistics, or `none`"),
        WAIVE._replace(choices=checks.WAIVABLE),
        *VARIANT_OPTIONS,
    )
    return Qualifier(options=options, validate=refuse, qualify=partial(qualify, opener))


def refuse(arguments: Arguments) -> None:
    if arguments["oracle"]:
        policy_arguments.refuse(arguments["oracle"], arguments)


def qualify(opener: variants.Opener, session: Session, arguments: Arguments) -> Qualification:
    from anarres_adapters.checks.env.suite import examine_all

    found: dict[str, dict[str, Check]] = defaultdict(dict)
    doing: dict[str, list[str]] = {}
    met: dict[str, rewards.RewardRange] = {}
    kinds: dict[str, failure_kind.FailureKind] = {}
    transient = False

    def on_event(event: dict[str, Any]) -> None:
        nonlocal transient
        if "transient" in event:
            transient = True
        elif "rewards" in event:
            met[event["variant"]] = rewards.union([met.get(event["variant"]), event["rewards"]])
        elif "failure_kind" in event:
            kinds[event["variant"]] = event["failure_kind"]
        elif "doing" in event:
            doing[event["variant"]] = event["doing"]
        else:
            check = checks.unless_waived(event["check"], arguments["waive"])
            found[event["variant"]][check["check_id"]] = check
        progress.get()(int("check" in event))  # even 0 lets a slow environment show that work goes on

    try:
        errors = session.call(
            examine_all,
            variants.name_of(opener),
            session.source,
            arguments,
            timeout=arguments["timeout"],
            on_event=on_event,
        )
    except WorkerError as error:
        module = session.source["module"]
        failure = checks.result(
            "builds", "fail", f"it does not load: {error}", f"import {module or 'gymnasium'}"
        )
        unloaded = checks.not_run(checks.RULES, "it does not load", None) | {"builds": failure}
        return {"checks": list(unloaded.values()), "transient": True}

    for name, error_text in errors.items():
        if error_text is not None:
            unchecked = is_excused(name, kinds.get(name), error_text, arguments)
            found[name], stopped = _after_failure(found[name], doing[name], error_text, unchecked)
            transient |= stopped
    results = {name: found[name] for name in errors}
    return {
        "checks": checks.merged(results),
        "tasks": [checks.verdict(name, result) for name, result in results.items()],
        "rewards": dict(sorted(met.items())),
        "transient": transient,
    }


def is_excused(name: str, kind: failure_kind.FailureKind | None, error: str, arguments: Arguments) -> bool:
    """Whether the `unchecked` setting covers a variant that does not build."""
    is_listed = variants.matches(name, arguments["unchecked"])
    return is_listed and failure_kind.excuses(kind or failure_kind.of_text(error), built_before=False)


def _after_failure(
    found: dict[str, Check], doing: list[str], error: str, unchecked: bool
) -> tuple[dict[str, Check], bool]:
    """A variant's checks when its process raised, crashed or hung, and whether that counts against it."""
    check_id, what, reproduce = doing
    if check_id == "builds" and unchecked:
        return checks.not_run(checks.RULES, EXCUSED), False
    if check_id == "renders":
        why = "rendering ends the process, as it can on a machine without a display"
        return {**found, "renders": checks.unknown("renders", why)}, False
    failure = checks.result(check_id, "fail", f"{what} failed: {error}", reproduce)
    return checks.not_run(checks.RULES, f"{what} failed", None) | found | {check_id: failure}, True
