"""A sensor that materialises what has changed on disk. It is off until it is switched on."""

import contextlib
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from anarres.pipeline.layout import Layout
from anarres.pipeline.ledger import Ledger, due
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step, version_of
from anarres.project.project import Project
from anarres.store.results import key_of
from dagster_anarres.instance import UNFINISHED
from dagster_anarres.keys import asset_key, check_key, is_asset

NAME = "anarres_changes"


def sensor_of(root: Path, defined: Sequence[Step], job: Any) -> dg.SensorDefinition:
    @dg.sensor(
        name=NAME,
        job=job,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.STOPPED,
        description="Materialises what is stale, and nothing else.",
    )
    def changes(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        own = dg.RunsFilter(statuses=UNFINISHED, tags={"dagster/sensor_name": NAME})
        if context.instance.get_runs(own, limit=1):
            return dg.SkipReason("Its last run has not finished.")
        with Project(root) as project:
            files = _file_times(project)
            look, ledger = Results.look(Layout(project)), Ledger(project)
            pending = _pending(look, ledger, defined, context.instance)
            # A failure stays stale, and is not tried again until a file changes. The facts add those that
            # git ignores, such as a checkpoint.
            tries = {version_of([s.name, look[s].version, files, ledger.facts_now(look, s)]) for s in pending}
        tried = (context.cursor or "").split()
        context.update_cursor(" ".join(sorted(tries)) or "-")  # Dagster would not keep an empty one
        if tries.issubset(tried):
            return dg.SkipReason("What is stale has been tried as it is." if pending else "Nothing is stale.")
        return dg.RunRequest(
            asset_selection=[asset_key(step) for step in filter(is_asset, pending)],
            asset_check_keys=[key for step in pending if (key := check_key(step))],
        )

    return changes


def _pending(
    look: Results, ledger: Ledger, defined: Sequence[Step], instance: dg.DagsterInstance
) -> list[Step]:
    known = set(defined)
    steps = [step for step in look.layout.steps() if step in known]
    keys = {step: asset_key(step) for step in steps if is_asset(step) and look[step].value is not None}
    latest = instance.get_latest_materialization_code_versions(keys.values())
    materialized = {step: latest[key] or "" for step, key in keys.items()}
    return due(look, steps, ledger.versions(steps) | materialized)


def _file_times(project: Project) -> str:
    times = {}
    for name in project.tree.names:
        with contextlib.suppress(OSError):
            times[name] = os.stat(f"{project.tree.top}/{name}").st_ctime_ns
    return key_of(times)
