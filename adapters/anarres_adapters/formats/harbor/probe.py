"""Probing Harbor tasks: an attempt is one trial."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, cast

from anarres_adapters.api.measuring import (
    Attempt,
    Outcome,
    OwnCoordinate,
    Plan,
    Prober,
    ProbeRequest,
    Qualification,
    derived_seed,
)
from anarres_adapters.api.options import Option
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.harbor import arguments as shared
from anarres_adapters.formats.harbor import policies, probe_run

if TYPE_CHECKING:
    from anarres_adapters.formats.harbor.examination import Usual

_OPTIONS = (
    *shared.OPTIONS,
    *policies.OPTIONS,
    Option("--interchange", "write that format, not a profile input", choices=["probe-run"]),
)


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


PROBER = Prober(
    options=_OPTIONS,
    validate=refuse,
    plan=plan,
    attempt=attempt,
    cost_unit="generated tokens",
    coordinates=[OwnCoordinate("pass_rate", "passed", "share")],
    interchange=probe_run.files,
)
