"""A sensor that materialises what has changed on disk. It is off until it is switched on."""

import contextlib
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from anarres.pipeline.graph import looked_up, stages_of
from anarres.pipeline.history import RunHistory, due
from anarres.pipeline.layout import Layout
from anarres.pipeline.stage import AnyStage, version_of
from anarres.project.project import Project
from anarres.store.results import key_of
from dagster_anarres.instance import UNFINISHED, find_runs
from dagster_anarres.specs import asset_key, check_key

NAME = "anarres_changes"


def sensor_of(root: Path, defined: Collection[str], job: Any) -> dg.SensorDefinition:
    """`defined` names the stages that the loaded definitions have."""

    @dg.sensor(
        name=NAME,
        job=job,
        minimum_interval_seconds=10,
        default_status=dg.DefaultSensorStatus.STOPPED,
        description="Materialises what is stale, and nothing else.",
    )
    def changes(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        if find_runs(context.instance, UNFINISHED, {"dagster/sensor_name": NAME}):
            return dg.SkipReason("Its last run has not finished.")
        with Project(root) as project:
            files = _file_times(project)
            history = RunHistory(project)
            stages = looked_up([stage for stage in stages_of(Layout(project)) if stage.name in defined])
            pending = _pending(stages, history, context.instance)
            # A failure stays stale, and is not tried again until a file changes. Its dependencies add
            # those that git ignores, such as a checkpoint.
            tries = {
                version_of([s.name, s.result.version, files, history.dependencies_now(s)]) for s in pending
            }
        tried = (context.cursor or "").split()
        context.update_cursor(" ".join(sorted(tries)) or "-")  # Dagster would not keep an empty one
        if tries.issubset(tried):
            return dg.SkipReason("What is stale has been tried as it is." if pending else "Nothing is stale.")
        return dg.RunRequest(
            asset_selection=[asset_key(stage) for stage in pending if stage.is_asset],
            asset_check_keys=[key for stage in pending if (key := check_key(stage))],
        )

    return changes


def _pending(stages: Sequence[AnyStage], history: RunHistory, instance: dg.DagsterInstance) -> list[AnyStage]:
    keys = {stage: asset_key(stage) for stage in stages if stage.is_asset and stage.value is not None}
    latest = instance.get_latest_materialization_code_versions(keys.values())
    materialized = {stage: latest[key] or "" for stage, key in keys.items()}
    return due(stages, history.versions(stages) | materialized)


def _file_times(project: Project) -> str:
    times = {}
    for name in project.tree.names:
        with contextlib.suppress(OSError):
            times[name] = os.stat(f"{project.tree.top}/{name}").st_ctime_ns
    return key_of(times)
