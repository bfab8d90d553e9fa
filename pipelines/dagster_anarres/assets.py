"""All of a project's steps as one subsettable asset definition, as dagster-dbt has a project's models.

One op shares a warm worker among all environments and uses every processor. An op for each would spend more
time starting processes than most probes take.
"""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import dagster as dg

from anarres.panels.layout import Layout
from anarres.panels.results import Results
from anarres.panels.step import Step
from anarres.project import Project
from dagster_anarres import specs
from dagster_anarres.events import Event, events, selected

Body = Callable[[dg.AssetExecutionContext], Iterator[Event]]


def assets_of(look: Results, steps: Sequence[Step], body: Body) -> dg.AssetsDefinition:
    @dg.multi_asset(
        name="anarres",
        specs=specs.asset_specs(look, steps),
        check_specs=specs.check_specs(steps),
        can_subset=True,
    )
    def anarres(context: dg.AssetExecutionContext):  # type: ignore[no-untyped-def]  # Dagster reads annotations
        yield from body(context)

    return anarres


def from_disk(root: Path, steps: Sequence[Step]) -> Body:
    """Each run takes a new look at the project."""

    def body(context: dg.AssetExecutionContext) -> Iterator[Event]:
        with Project(root) as project:
            results = Results(Layout(project), compute=True)
            chosen = still_there(results.layout, selected(context, steps))
            with results.ahead(chosen):
                yield from events(context, results, chosen)

    return body


def still_there(layout: Layout, steps: Sequence[Step]) -> Sequence[Step]:
    if gone := set(steps).difference(layout.steps()):
        raise dg.Failure(f"{min(gone).name} is no longer in the project. Reload the definitions.")
    return steps
