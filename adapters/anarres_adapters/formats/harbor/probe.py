"""Probing Harbor tasks: an attempt is one trial."""

import argparse
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from anarres_adapters.api.measuring import (
    Attempt,
    Outcome,
    OwnCoordinate,
    Plan,
    ProbeRequest,
    Qualification,
    derived_seed,
)
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.harbor import arguments as shared
from anarres_adapters.formats.harbor import policies, probe_run

if TYPE_CHECKING:
    from anarres_adapters.formats.harbor.examination import Usual

COST_UNIT = "generated tokens"
COORDINATES = (OwnCoordinate("pass_rate", "passed", "share"),)
QUALIFIED_WITH = shared.SHARED
UNRECORDED = policies.UNRECORDED
identify = shared.identify
interchange = probe_run.files


def add_arguments(parser: argparse.ArgumentParser) -> None:
    shared.add_arguments(parser)
    policies.add_arguments(parser)
    parser.add_argument("--interchange", choices=["probe-run"], help="write that format, not a profile input")


def refuse(request: ProbeRequest) -> None:
    shared.refuse(request["arguments"])
    if request["arguments"]["interchange"]:
        probe_run.refuse(request)
    policies.refuse(request["policy"], request["arguments"])


def plan(session: Session, request: ProbeRequest, qualification: Qualification) -> Plan:
    arguments = request["arguments"]
    for check in qualification["checks"]:
        if check["check_id"] == "sandbox_ready":
            raise AnarresError(check["summary"])
    # A probe run has a place for a task in quarantine. In a profile its rewards would only mislead.
    wanted = ("sound", "admitted", "reserve", *(["quarantine"] if arguments["interchange"] else []))
    names = [verdict["task_id"] for verdict in qualification["tasks"] if verdict["status"] in wanted]
    drawn = sorted(names, key=lambda name: derived_seed(arguments["seed"], name))[: arguments["tasks"]]
    trials = qualification["extra"]["trials"]
    return {"tasks": [{"task_id": name, **trials[name]} for name in sorted(drawn)], "shard_size": 1}


def attempt(
    session: Session, request: ProbeRequest, setup: Any, attempts: Sequence[Attempt]
) -> list[Outcome]:
    from anarres_adapters.formats.harbor.attempts import attempt_at

    policy, arguments = request["policy"], request["arguments"]
    return [
        attempt_at(
            session, each["task"]["task_id"], cast("Usual", each["task"]), policy, arguments, each["seed"]
        )
        for each in attempts
    ]
