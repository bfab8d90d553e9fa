"""Working out the selected steps, and telling Dagster of each."""

import functools
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any

import dagster as dg

from anarres.common.terminal import inert
from anarres.pipeline.ledger import Ledger
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from dagster_anarres.checks import verdict
from dagster_anarres.keys import CHECKS, asset_key, check_key, is_asset
from dagster_anarres.metadata import metadata

CODE_VERSION_TAG = "dagster/code_version"
Context = dg.AssetExecutionContext | dg.OpExecutionContext
Event = dg.MaterializeResult[None] | dg.AssetCheckResult


def selected(context: Context, steps: Sequence[Step]) -> list[Step]:
    assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
    return [s for s in steps if (is_asset(s) and asset_key(s) in assets) or check_key(s) in checks]


def events(
    context: Context,
    results: Results,
    steps: Iterable[Step],
    computed_earlier: Collection[str] = (),
) -> Iterator[Event]:
    """A step without a value is not materialised, so that users' assets which need it are skipped.

    It fails its check and not the run, or it would stop those that depend on other environments too.
    """
    assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
    _list_outputs_once(context)
    ledger = Ledger(results.project)
    try:
        for step in steps:
            found, key = results[step], asset_key(step)
            if found.state == "failed":
                context.log.error(inert(f"{step.name}: {found.reason}"))
            results.copy_records([step])
            if is_asset(step) and key in assets and found.value is not None:
                was_computed = found.state == "computed" or step.name in computed_earlier
                yield dg.MaterializeResult(
                    asset_key=key,
                    metadata=metadata(results, step, was_computed),
                    data_version=dg.DataVersion(found.version),
                    tags={CODE_VERSION_TAG: found.version},
                )
            if check_key(step) in checks:
                judged = verdict(results, step)._asdict()
                yield dg.AssetCheckResult(asset_key=key, check_name=CHECKS[step.kind].name, **judged)
            if key in assets or not is_asset(step):
                ledger.note(results, step)
    finally:
        ledger.save()


def _list_outputs_once(context: Context) -> None:
    """Dagster lists a step's assets again for each one, in cubic time: minutes, for 500 environments."""
    step: Any = context.get_step_execution_context()
    if hasattr(step, "get_output_asset_keys"):
        step.get_output_asset_keys = functools.cache(step.get_output_asset_keys)
