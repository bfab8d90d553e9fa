"""Stages as Dagster's assets and checks."""

from collections.abc import Sequence

import dagster as dg

from anarres.pipeline.stage import AnyStage
from anarres.pipeline.stages import DriftStage

PREFIX = "anarres"


def asset_key(stage: AnyStage) -> dg.AssetKey:
    return dg.AssetKey([PREFIX, *stage.asset.name.split("/")])


def check_key(stage: AnyStage) -> dg.AssetCheckKey | None:
    return dg.AssetCheckKey(asset_key(stage), stage.check.name) if stage.check else None


def group_name(stage: AnyStage) -> str:
    return stage.group.replace("-", "_")


def asset_specs(stages: Sequence[AnyStage]) -> dict[AnyStage, dg.AssetSpec]:
    """An asset's code version is that of the result which the store has for the files as they are now.

    A materialisation is stamped with its own result's, so Dagster calls exactly the stale assets unsynced.
    Data versions alone would reach no further than an asset's children.
    """
    ungated = {s.asset: f"Not gated: {s.ungated}." for s in stages if isinstance(s, DriftStage) and s.ungated}
    return {
        stage: dg.AssetSpec(
            asset_key(stage),
            deps=list(map(asset_key, stage.parents)),
            description=ungated.get(stage, stage.description),
            group_name=group_name(stage),
            code_version=stage.result.version,
            tags={"anarres/kind": stage.kind},
            skippable=True,
        )
        for stage in stages
        if stage.is_asset
    }


def check_specs(stages: Sequence[AnyStage]) -> dict[AnyStage, dg.AssetCheckSpec]:
    return {
        stage: dg.AssetCheckSpec(check.name, asset=asset_key(stage), description=check.description)
        for stage in stages
        if (check := stage.check) and stage.applies
    }
