"""Keeping the UI true to the disk. Dagster sees an edit only when its definitions are loaded again."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import dagster as dg

from anarres.errors import AnarresError
from anarres.pipeline.layout import Layout
from anarres.pipeline.ledger import Ledger
from anarres.pipeline.results import Results
from anarres.pipeline.step import STALE, Step
from anarres.project.project import Project
from dagster_anarres.checks import verdict
from dagster_anarres.keys import CHECKS, asset_key, is_asset
from dagster_anarres.server import Server

_SECONDS = 1.0
_REST_FOR_EACH_SECOND = 10

State = dict[Step, list[object]] | str


def look_at(root: Path, instance: dg.DagsterInstance) -> State:
    """What the definitions follow from. Checks that need no run, as of a pin, are reported on the way."""
    try:
        with Project(root) as project:
            look = Results.look(Layout(project))
            steps = look.gated(look.layout.steps())
            _report_checks(look, steps, instance)
            return {s: [look[s].version, look.layout.parents(s)] if is_asset(s) else [] for s in steps}
    except (AnarresError, OSError) as error:  # the code location will show it
        return str(error)


def watch(root: Path, instance: dg.DagsterInstance, server: Server, loaded: State) -> NoReturn:
    last = loaded
    while True:
        server.require_running()
        began = time.monotonic()
        now = look_at(root, instance)
        if now == last != loaded:  # not while a run or a checkout is still changing things
            with suppress(OSError):  # it is asked again, unless it has stopped
                server.reload()
                loaded = now
        last = now
        time.sleep(max(_SECONDS, _REST_FOR_EACH_SECOND * (time.monotonic() - began)))


def _report_checks(look: Results, steps: list[Step], instance: dg.DagsterInstance) -> None:
    """A verdict that no longer holds is withdrawn. One that was never given stays unevaluated."""
    ledger = Ledger(look.project)
    steps = [step for step in steps if not is_asset(step)]
    reported = ledger.versions(steps)
    for step in steps:
        if look[step].version != reported.get(step, STALE.version):
            judged = verdict(look, step)._asdict()
            instance.report_runless_asset_event(
                dg.AssetCheckEvaluation(asset_key(step), CHECKS[step.kind].name, **judged)
            )
            ledger.note(look, step)
    ledger.save()
