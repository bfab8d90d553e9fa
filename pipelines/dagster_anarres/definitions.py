"""A project as Dagster definitions."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import Any

import dagster as dg

from anarres.errors import AnarresError, suggestion
from anarres.pipeline.graph import looked_up, stages_of
from anarres.pipeline.layout import Layout
from anarres.project.project import Project
from dagster_anarres.assets import assets_of, report_from_disk
from dagster_anarres.sensor import sensor_of

JOB = "anarres_all"


def build_definitions(
    project: str | PathLike[str] = ".", *, workers: int = 1, executor: dg.ExecutorDefinition | None = None
) -> dg.Definitions:
    """The assets, checks, job and sensor of the project that holds the path `project`.

    With several `workers`, each run splits its qualifications and its probes' shards into that many steps,
    for `executor` (or the code location's own) to place. Loading runs none of the project's code.
    """
    if workers < 1:
        raise AnarresError(f"`workers` is {workers}. Give 1 or more.")
    with _gc_paused(), _opened(project) as opened:
        opened.workers.close()  # whatever would need a worker counts as stale
        stages = looked_up(stages_of(Layout(opened)))
        if not stages:
            return dg.Definitions()
        assets = assets_of(stages, report_from_disk, workers)
    defined = {stage.name for stage in stages if stage.applies}
    job = dg.define_asset_job(JOB, [assets], executor_def=executor, description="Every step of every panel.")
    return dg.Definitions(
        [assets], jobs=[job], sensors=[sensor_of(opened.root, defined, job)], executor=executor
    )


def load_result(project: str | PathLike[str], key: dg.AssetKey) -> dict[str, Any]:
    """The value of one of our assets for the files as they are now, from the store."""
    with _opened(project) as opened:
        stages = {stage.name: stage for stage in stages_of(Layout(opened))}
        name = "/".join(key.path[1:])
        if name not in stages:
            raise AnarresError(f"{opened.root} has no asset `{name}`.{suggestion(name, stages)}")
        found = stages[name].result
    if found.value is None:
        raise AnarresError(f"{name} has no result: {found.reason or 'it is stale. Materialise it first.'}")
    return dict(found.value)


@contextmanager
def _gc_paused() -> Iterator[None]:
    """Definitions are many objects that all stay, and each collection would walk all of Dagster's too."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _opened(project: str | PathLike[str]) -> Project:
    if not Path(project).exists():
        raise AnarresError(f"{project}: no such folder. Name the one that holds the environments.")
    return Project.find(Path(project))
