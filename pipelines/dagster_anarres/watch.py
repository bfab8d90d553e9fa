"""Keeping the UI true to the disk. Dagster sees an edit only when its definitions are loaded again."""

import time
from contextlib import suppress
from pathlib import Path
from typing import NoReturn

import dagster as dg

from anarres.errors import AnarresError
from anarres.pipeline.graph import looked_up, stages_of
from anarres.pipeline.layout import Layout
from anarres.pipeline.ledger import Ledger
from anarres.pipeline.stage import STALE, AnyStage
from anarres.project.project import Project
from dagster_anarres.metadata import check_fields
from dagster_anarres.server import Server
from dagster_anarres.specs import asset_key

_SECONDS = 1.0
_REST_FOR_EACH_SECOND = 10

Loaded = dict[str, list[str]] | str


def look_at(root: Path, instance: dg.DagsterInstance) -> Loaded:
    """What the definitions follow from. Checks that need no run, as of a pin, are reported on the way."""
    try:
        with Project(root) as project:
            stages = [stage for stage in looked_up(stages_of(Layout(project))) if stage.applies]
            _report_checks([stage for stage in stages if not stage.is_asset], Ledger(project), instance)
            return {
                stage.name: [stage.result.version, *(p.name for p in stage.parents)] if stage.is_asset else []
                for stage in stages
            }
    except (AnarresError, OSError) as error:  # the code location will show it
        return str(error)


def watch(root: Path, instance: dg.DagsterInstance, server: Server, loaded: Loaded) -> NoReturn:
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


def _report_checks(stages: list[AnyStage], ledger: Ledger, instance: dg.DagsterInstance) -> None:
    """A verdict that no longer holds is withdrawn. One that was never given stays unevaluated."""
    reported = ledger.versions(stages)
    for stage in stages:
        if stage.check and stage.result.version != reported.get(stage, STALE.version):
            evaluation = dg.AssetCheckEvaluation(asset_key(stage), stage.check.name, **check_fields(stage))
            instance.report_runless_asset_event(evaluation)
            ledger.note(stage)
    ledger.save()
