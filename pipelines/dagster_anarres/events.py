"""Running stages, and telling Dagster of each."""

from collections.abc import Collection, Iterable, Iterator

import dagster as dg

from anarres.common.terminal import inert
from anarres.pipeline.ledger import Ledger
from anarres.pipeline.stage import AnyStage
from anarres.project.project import Project
from dagster_anarres.metadata import check_fields, metadata
from dagster_anarres.specs import asset_key, check_key

CODE_VERSION_TAG = "dagster/code_version"
Event = dg.MaterializeResult[None] | dg.AssetCheckResult


def events(
    context: dg.OpExecutionContext,
    project: Project,
    stages: Iterable[AnyStage],
    computed_earlier: Collection[str] = (),
) -> Iterator[Event]:
    """A stage without a value is not materialised, so that users' assets which need it are skipped.

    It fails its check and not the run, or it would stop those that depend on other environments too.
    """
    assets, checks = context.selected_asset_keys, context.selected_asset_check_keys
    ledger = Ledger(project)
    try:
        for stage in stages:
            found, key, check = stage.run(), asset_key(stage), check_key(stage)
            if found.state == "failed":
                context.log.error(inert(f"{stage.name}: {found.reason}"))
            stage.write_records()
            if stage.is_asset and key in assets and found.value is not None:
                yield dg.MaterializeResult(
                    asset_key=key,
                    metadata=metadata(stage, found.state == "computed" or stage.name in computed_earlier),
                    data_version=dg.DataVersion(found.version),
                    tags={CODE_VERSION_TAG: found.version},
                )
            if check and check in checks:
                yield dg.AssetCheckResult(asset_key=key, check_name=check.name, **check_fields(stage))
            if key in assets or not stage.is_asset:
                ledger.note(stage)
    finally:
        ledger.save()
