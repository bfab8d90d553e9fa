"""One Dagster run in this process, for `anarres run`."""

import warnings
from collections.abc import Iterator, Sequence

import dagster as dg
from tqdm import tqdm

from anarres.errors import AnarresError
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from dagster_anarres.assets import assets_of
from dagster_anarres.events import events
from dagster_anarres.instance import open_instance, process_tags
from dagster_anarres.keys import asset_step

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def materialize(look: Results, results: Results, wanted: Sequence[Step], due: Sequence[Step]) -> str:
    """The run's id. Only what is due is defined, so a small edit costs little in a large project."""
    touched = set(map(asset_step, due))  # with all their checks, which count for one materialisation only
    steps = [step for step in wanted if asset_step(step) in touched]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # Dagster's notices about its own interfaces
        assets = assets_of(look, steps, lambda context: events(context, results, _with_progress(steps)))
        definitions = dg.Definitions([assets], jobs=[dg.define_asset_job("anarres_run")])
        with open_instance(look.project.generated) as instance:
            done = definitions.resolve_job_def("anarres_run").execute_in_process(
                _QUIET, instance=instance, tags=process_tags(), raise_on_error=False
            )
    if not done.success:
        failures = [event.step_failure_data.error for event in done.get_step_failure_events()]
        error = next(filter(None, failures), None)
        if error is None or error.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        cause = (error.cause or error).message.strip()
        raise AnarresError(f"the Dagster run {done.run_id} failed: {cause}. `anarres ui` has its log.")
    return done.run_id


def _with_progress(steps: Sequence[Step]) -> Iterator[Step]:
    with tqdm(steps, unit=" steps", leave=False, disable=None) as bar:  # on a terminal only
        for step in bar:
            bar.set_description(step.name)
            yield step
