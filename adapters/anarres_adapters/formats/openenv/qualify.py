"""Qualifying an OpenEnv package against its live server."""

from typing import Any

from anarres_adapters.api import rewards
from anarres_adapters.api.measuring import Arguments, Check, Qualification, Qualifier, progress
from anarres_adapters.api.options import episode_options
from anarres_adapters.api.protocol import Session
from anarres_adapters.checks.env import qualify as qualifying
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.envelope.names import DEFAULT
from anarres_adapters.formats.openenv.checks import RULES, result
from anarres_adapters.formats.openenv.package import package_of
from anarres_adapters.policies import arguments as policy_arguments
from anarres_adapters.worker.failure_kind import FailureKind

_ORACLE_KINDS = ("random", "noop", "python")


def refuse(arguments: Arguments) -> None:
    if arguments["oracle"]:
        policy_arguments.refuse(arguments["oracle"], arguments, _ORACLE_KINDS)


def qualify(session: Session, arguments: Arguments) -> Qualification:
    from anarres_adapters.formats.openenv.trials import examine

    package = package_of(session)
    found: dict[str, Check] = {}
    kinds: dict[str, FailureKind] = {}
    doing, met = ["starting it"], [rewards.reward_range(package["reward_range"] or ())]

    def on_event(event: dict[str, Any]) -> None:
        if "doing" in event:
            doing[0] = event["doing"]
        elif "failure_kind" in event:
            kinds[DEFAULT] = event["failure_kind"]
        elif "rewards" in event:
            met.append(event["rewards"])
        else:
            found[event["check"]["check_id"]] = event["check"]
            progress.get()(1)

    try:
        session.call(examine, package, arguments, timeout=arguments["timeout"], on_event=on_event)
    except AnarresError as error:
        if "starts" not in found and qualifying.is_excused(
            DEFAULT, kinds.get(DEFAULT), str(error), arguments
        ):
            return {"checks": list(RULES.not_run(RULES, qualifying.EXCUSED).values()), "transient": True}
        check_id = "episodes_run" if "starts" in found else "starts"
        reproduce = f"In the package's folder: uvicorn {package['app']} --host 127.0.0.1"
        found[check_id] = result(check_id, "fail", f"{doing[0]} failed: {error}", reproduce)
        rest = RULES.not_run(RULES, f"{doing[0]} failed", None) | found
        return {"checks": list(rest.values()), "transient": True}
    return {
        "checks": [found[check_id] for check_id in RULES],
        "rewards": {DEFAULT: rewards.union(met)},
        "transient": found["episodes_run"]["status"] == "fail",
    }


QUALIFIER = Qualifier(
    options=episode_options("2,000, or 500 in a tool environment"), validate=refuse, qualify=qualify
)
