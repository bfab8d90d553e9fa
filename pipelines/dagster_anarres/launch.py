"""One Dagster run in this process, for `anarres run`."""

import io
import shutil
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import redirect_stderr, redirect_stdout
from typing import TextIO

import dagster as dg
from tqdm import tqdm

from anarres.errors import AnarresError
from anarres.pipeline.stage import AnyStage
from anarres.project.project import Project
from dagster_anarres.assets import assets_of
from dagster_anarres.events import events
from dagster_anarres.instance import open_instance, process_tags
from dagster_anarres.sqlite_tuning import deferred_flushes

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


class _Uncaptured(io.TextIOBase):
    """A stream without a file descriptor, so that Dagster's compute logs do not take over the terminal."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return self._stream.write(text)

    def flush(self) -> None:
        self._stream.flush()

    def isatty(self) -> bool:
        return self._stream.isatty()


def materialize(project: Project, wanted: Sequence[AnyStage], due: Sequence[AnyStage]) -> str:
    """Returns the run's id. Only what is due is defined, so a small edit is cheap in a large project."""
    touched = {stage.asset for stage in due}  # with all their checks, which hold for one materialisation only
    stages = [stage for stage in wanted if stage.asset in touched]
    with (
        warnings.catch_warnings(),
        redirect_stdout(_Uncaptured(sys.stdout)),
        redirect_stderr(_Uncaptured(sys.stderr)),
    ):
        warnings.simplefilter("ignore")  # Dagster's notices about its own interfaces
        assets = assets_of(stages, lambda context, batch: events(context, project, _with_progress(batch)))
        definitions = dg.Definitions([assets], jobs=[dg.define_asset_job("anarres_run")])
        with open_instance(project.generated) as instance, deferred_flushes():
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


def _with_progress(stages: Sequence[AnyStage]) -> Iterator[AnyStage]:
    width = shutil.get_terminal_size().columns - 1
    with tqdm(
        stages, unit=" steps", leave=False, disable=None, ncols=width, ascii=False
    ) as bar:  # on a terminal only
        for stage in bar:
            bar.set_description(stage.name)
            yield stage
