"""Qualifying an OpenEnv package against its live server."""

import argparse
from typing import Any

from anarres_adapters.errors import AnarresError, WorkerError
from anarres_adapters.measuring import Arguments, Check, Qualification, progress
from anarres_adapters.openenv.checks import RULES, result
from anarres_adapters.openenv.package import package_of
from anarres_adapters.policies import arguments as policy_arguments
from anarres_adapters.policies.openai import redacted
from anarres_adapters.protocol import Session
from anarres_adapters.rollouts import checks, qualifying

_ORACLE_KINDS = ("random", "noop", "python")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    qualifying.add_episode_arguments(parser)
    parser.set_defaults(max_steps=500)


def refuse(arguments: Arguments) -> None:
    if arguments["oracle"]:
        policy_arguments.refuse(arguments["oracle"], arguments, _ORACLE_KINDS)


def qualify(session: Session, arguments: Arguments) -> Qualification:
    from anarres_adapters.openenv.trials import examine

    package = package_of(session)
    found: dict[str, Check] = {}
    doing = ["starting it"]

    def on_event(event: dict[str, Any]) -> None:
        if "doing" in event:
            doing[0] = event["doing"]
        else:
            found[event["check"]["check_id"]] = event["check"]
            progress.get()(1)

    try:
        session.call(examine, package, arguments, timeout=arguments["timeout"], on_event=on_event)
    except (AnarresError, WorkerError) as error:
        check_id = "episodes_run" if "starts" in found else "starts"
        reproduce = f"In the package's folder: uvicorn {package['app']} --host 127.0.0.1"
        found[check_id] = result(check_id, "fail", redacted(f"{doing[0]} failed: {error}"), reproduce)
        rest = checks.not_run(found, f"{doing[0]} failed", rules=RULES)
        return {"checks": list(rest.values()), "transient": True}
    return {
        "checks": [found[check_id] for check_id in RULES],
        "transient": found["episodes_run"]["status"] == "fail",
    }
