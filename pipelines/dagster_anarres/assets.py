"""All of a project's steps as one subsettable asset definition, as dagster-dbt has a project's models.

One op shares a warm worker among all environments and uses every processor. An op for each would spend more
time starting processes than most probes take.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import dagster as dg

from anarres.pipeline.layout import Layout
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from anarres.project.project import Project
from dagster_anarres import specs
from dagster_anarres.events import Context, Event, events, selected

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


@contextmanager
def fresh_results(root: Path, steps: Sequence[Step]) -> Iterator[Results]:
    """A new look at the project, as each run and each worker needs."""
    with Project(root) as project:
        layout = Layout(project)
        if gone := set(steps).difference(layout.steps()):
            raise dg.Failure(f"{min(gone).name} is no longer in the project. Reload the definitions.")
        yield Results(layout, compute=True)


def from_disk(
    context: Context, root: Path, defined: Sequence[Step], computed_earlier: Collection[str] = ()
) -> Iterator[Event]:
    steps = selected(context, defined)
    with fresh_results(root, steps) as results, results.ahead(steps, context.log.info):
        yield from events(context, results, steps, computed_earlier)
