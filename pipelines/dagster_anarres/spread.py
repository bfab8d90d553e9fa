"""The same assets as a graph of ops, for executors that place steps on several machines.

Some ops qualify, as many again play shards, and the last adds up and reports. Nothing passes between them but
through the store, so they need no IO manager; whatever the last does not find there, it computes itself.
"""

import os
import socket
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import dagster as dg

from anarres.pipeline import shares
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from dagster_anarres import specs
from dagster_anarres.assets import fresh_results, from_disk
from dagster_anarres.events import selected
from dagster_anarres.keys import asset_key

Stage = Callable[[Results, Sequence[Step], shares.Share], Mapping[Step, int]]


def spread_assets(look: Results, steps: Sequence[Step], workers: int) -> dg.AssetsDefinition:
    root, checks = look.project.root, specs.check_specs(steps)
    by_output = {spec.key.to_python_identifier(): spec for spec in specs.asset_specs(look, steps)}
    outputs = [*by_output, *(check.get_python_identifier() for check in checks)]

    def stage(name: str, work: Stage) -> list[dg.OpDefinition]:
        return [_share(name, work, shares.Share(index, workers), root, steps) for index in range(workers)]

    @dg.op(
        ins={"after": dg.In(dg.Nothing)},
        out={name: dg.Out(dg.Nothing, is_required=False) for name in outputs},
    )
    def report(context: dg.OpExecutionContext) -> Iterator[Any]:
        yield from from_disk(context, root, steps, _computed_by_shares(context))

    @dg.graph(name="anarres", out={name: dg.GraphOut() for name in outputs})
    def graph() -> dict[str, Any]:
        qualified = [op() for op in stage("qualify", shares.qualify)]
        played = [op(after=qualified) for op in stage("probe", shares.play)]
        return dict(zip(outputs, report(after=played), strict=True))

    assets = dg.AssetsDefinition.from_graph(
        graph,
        keys_by_output_name={name: spec.key for name, spec in by_output.items()},
        internal_asset_deps={name: {dep.asset_key for dep in spec.deps} for name, spec in by_output.items()},
        check_specs=checks,
        can_subset=True,
    )
    return assets.map_asset_specs(lambda spec: by_output[spec.key.to_python_identifier()])


def _share(name: str, work: Stage, share: shares.Share, root: Path, steps: Sequence[Step]) -> dg.OpDefinition:
    ins = {} if work is shares.qualify else {"after": dg.In(dg.Nothing)}

    @dg.op(name=f"{name}_{share.number + 1}", ins=ins, out=dg.Out(dg.Nothing))
    def op(context: dg.OpExecutionContext) -> None:
        chosen = selected(context, steps)
        with fresh_results(root, chosen) as results:
            done = work(results, chosen, share)
        for step, count in done.items():
            facts: dict[str, Any] = {"step": step.name, "worker": f"{socket.gethostname()} {os.getpid()}"}
            context.log_event(dg.AssetObservation(asset_key(step), metadata=facts | {"pieces": count}))

    return op


def _computed_by_shares(context: dg.OpExecutionContext) -> set[str]:
    logged = context.instance.all_logs(context.run.run_id, of_type=dg.DagsterEventType.ASSET_OBSERVATION)
    observations = filter(None, (entry.asset_observation for entry in logged))
    return {str(each.metadata["step"].value) for each in observations if "step" in each.metadata}
