"""All of a project's stages as one subsettable asset definition, as dagster-dbt has a project's models.

One op shares a warm worker among many environments and uses every processor. An op for each would spend more
time starting processes than most probes take.

With several workers, some ops first qualify and as many again play shards. Nothing passes between ops but
through the store, so they need no IO manager; whatever an op that reports does not find there, it computes.
"""

import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from anarres.pipeline import distributed
from anarres.pipeline.graph import groups, running, stages_of
from anarres.pipeline.layout import Layout
from anarres.pipeline.stage import AnyStage
from anarres.project.project import Project
from dagster_anarres.events import Event, events
from dagster_anarres.specs import asset_key, asset_specs, check_key, check_specs

STAGES_PER_OP = 360
"""For each asset of an op, Dagster goes through all the op's others: minutes, for 500 environments in one."""
_DONE = "done"

Reporter = Callable[[dg.OpExecutionContext, Sequence[AnyStage]], Iterator[Event]]
Phase = Callable[[Sequence[AnyStage], distributed.Rank], Mapping[AnyStage, int]]


def assets_of(stages: Sequence[AnyStage], report: Reporter, workers: int = 1) -> dg.AssetsDefinition:
    assets, checks = asset_specs(stages), check_specs(stages)
    by_output = {spec.key.to_python_identifier(): spec for spec in assets.values()}
    batches = _batches(stages)
    outputs = [
        [assets[stage].key.to_python_identifier() for stage in batch if stage in assets]
        + [checks[stage].get_python_identifier() for stage in batch if stage in checks]
        for batch in batches
    ]

    @dg.graph(name="anarres", out={name: dg.GraphOut() for names in outputs for name in names})
    def graph() -> dict[str, Any]:
        after: list[Any] = []
        found: dict[str, Any] = {}
        phases = {"qualify": distributed.qualify, "probe": distributed.play} if workers > 1 else {}
        for name, phase in phases.items():
            ops = (
                _worker_op(name, phase, distributed.Rank(number, workers), stages)
                for number in range(workers)
            )
            after = [_call_after(after, op) for op in ops]
        for number, (batch, names) in enumerate(zip(batches, outputs, strict=True), 1):
            op = _report_op(f"report_{number}" if number > 1 else "report", report, batch, names)
            done, *handles = _call_after(after, op)
            after = [done]
            found.update(zip(names, handles, strict=True))
        return found

    definition = dg.AssetsDefinition.from_graph(
        graph,
        keys_by_output_name={name: spec.key for name, spec in by_output.items()},
        internal_asset_deps={name: {dep.asset_key for dep in spec.deps} for name, spec in by_output.items()},
        check_specs=list(checks.values()),
        can_subset=True,
    )
    return definition.map_asset_specs(lambda spec: by_output[spec.key.to_python_identifier()])


def report_from_disk(context: dg.OpExecutionContext, defined: Sequence[AnyStage]) -> Iterator[Event]:
    """For a run that may start long after its definitions were loaded."""
    logged = context.instance.all_logs(context.run.run_id, of_type=dg.DagsterEventType.ASSET_OBSERVATION)
    observations = filter(None, (entry.asset_observation for entry in logged))
    by_workers = {str(each.metadata["step"].value) for each in observations if "step" in each.metadata}
    with _reopened(defined[0].project.root, defined) as stages, running(stages, context.log.info):
        yield from events(context, stages[0].project, stages, by_workers)


def _batches(stages: Sequence[AnyStage]) -> list[list[AnyStage]]:
    """Whole groups, in order, so that each asset is reported after its parents."""
    batches: list[list[AnyStage]] = []
    for group in groups(stages):
        if not batches or len(batches[-1]) >= STAGES_PER_OP:
            batches.append([])
        batches[-1] += group
    return batches


def _call_after(earlier: list[Any], op: dg.OpDefinition) -> Any:
    return op(after=earlier) if earlier else op()


def _report_op(name: str, report: Reporter, batch: list[AnyStage], outputs: list[str]) -> dg.OpDefinition:
    out = {output: dg.Out(dg.Nothing, is_required=False) for output in (_DONE, *outputs)}

    @dg.op(name=name, ins={"after": dg.In(dg.Nothing)}, out=out)
    def op(context: dg.OpExecutionContext) -> Iterator[Any]:
        if selected := _selected(context, batch):
            yield from report(context, selected)
        if _DONE in context.selected_output_names:
            yield dg.Output(None, _DONE)

    return op


def _worker_op(
    name: str, phase: Phase, rank: distributed.Rank, defined: Sequence[AnyStage]
) -> dg.OpDefinition:
    @dg.op(name=f"{name}_{rank.number + 1}", ins={"after": dg.In(dg.Nothing)}, out=dg.Out(dg.Nothing))
    def op(context: dg.OpExecutionContext) -> None:
        with _reopened(defined[0].project.root, _selected(context, defined)) as stages:
            done = phase(stages, rank)
        for stage, count in done.items():
            facts: dict[str, Any] = {"step": stage.name, "worker": f"{socket.gethostname()} {os.getpid()}"}
            context.log_event(dg.AssetObservation(asset_key(stage), metadata=facts | {"pieces": count}))

    return op


def _selected(context: dg.OpExecutionContext, stages: Sequence[AnyStage]) -> list[AnyStage]:
    assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
    return [s for s in stages if (s.is_asset and asset_key(s) in assets) or check_key(s) in checks]


@contextmanager
def _reopened(root: Path, defined: Sequence[AnyStage]) -> Iterator[list[AnyStage]]:
    """The same stages for the files as they are now."""
    with Project(root) as project:
        now = {stage.name: stage for stage in stages_of(Layout(project))}
        if gone := [stage.name for stage in defined if stage.name not in now]:
            raise dg.Failure(f"{gone[0]} is no longer in the project. Reload the definitions.")
        yield [now[stage.name] for stage in defined]
