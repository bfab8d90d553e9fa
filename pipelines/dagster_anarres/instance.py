"""The Dagster instance that `anarres run` and `anarres ui` share."""

import os
import re
import shutil
import socket
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from sqlalchemy.exc import DBAPIError

from anarres.common import files
from anarres.errors import AnarresError
from anarres.pipeline import history

UNFINISHED = [
    dg.DagsterRunStatus.NOT_STARTED,
    dg.DagsterRunStatus.QUEUED,
    dg.DagsterRunStatus.STARTING,
    dg.DagsterRunStatus.STARTED,
]
_HOST_TAG, _PID_TAG = "anarres/host", "anarres/pid"
_SETTINGS = "telemetry:\n  enabled: false\nnux:\n  enabled: false\n"
_OLD_SETTING = rb"(?m)^compute_logs:\n  module: \S+\n  class: NoOpComputeLogManager\n(?![ \t])"


def home(generated: Path) -> Path:
    """The Dagster home. The project's own is created at first use, and users may edit its `dagster.yaml`."""
    folder = history.dagster_home(generated)
    if not folder.is_dir():
        if os.environ.get("DAGSTER_HOME"):
            raise AnarresError(f"DAGSTER_HOME names {folder}, which is no folder. Create it, or unset it.")
        files.ignored_folder(generated)
        (generated / history.FILE).unlink(missing_ok=True)  # a new instance has no materialisations
        _create(folder)
    elif not os.environ.get("DAGSTER_HOME"):
        _migrate(folder / "dagster.yaml")
    return folder


def _migrate(path: Path) -> None:
    """Drop the setting by which 0.1.0 named a private module of Dagster, which another version may lack."""
    with suppress(OSError):
        text, count = re.subn(_OLD_SETTING, b"", path.read_bytes())
        if count:
            files.write(path, text)


@contextmanager
def open_instance(generated: Path) -> Iterator[dg.DagsterInstance]:
    folder = home(generated)
    try:
        with _opened(folder) as instance:
            _fail_orphans(instance)
            yield instance
    except (DBAPIError, sqlite3.Error) as error:
        raise AnarresError(
            f"Dagster's history in {files.shown(folder)} cannot be used: {getattr(error, 'orig', error)}. "
            "If it is damaged, move that folder away; the results are in the store, and stay."
        ) from None


def _opened(folder: Path) -> dg.DagsterInstance:
    try:
        return dg.DagsterInstance.local_temp(str(folder), overrides={"telemetry": {"enabled": False}})
    except (DBAPIError, sqlite3.Error):
        raise
    except Exception as error:  # Dagster has no public class for much that a dagster.yaml can get wrong
        raise AnarresError(f"{files.shown(folder)}/dagster.yaml: {error}. Correct it.") from None


def process_tags() -> dict[str, str]:
    """For a run in this process, so that a later one can tell if it was killed."""
    return {_HOST_TAG: socket.gethostname(), _PID_TAG: str(os.getpid())}


def find_runs(
    instance: dg.DagsterInstance, statuses: list[dg.DagsterRunStatus], tags: dict[str, str]
) -> list[dg.DagsterRun]:
    return [
        record.dagster_run for record in instance.get_run_records(dg.RunsFilter(statuses=statuses, tags=tags))
    ]


def _fail_orphans(instance: dg.DagsterInstance) -> None:
    """Fail the runs of killed commands, which the UI would otherwise show as running for ever."""
    for run in find_runs(instance, UNFINISHED, {_HOST_TAG: socket.gethostname()}):
        try:
            os.kill(int(run.tags[_PID_TAG]), 0)
        except ProcessLookupError:
            instance.report_run_failed(run, "The command that ran it was killed.")
        except PermissionError:  # another user's, so it lives
            pass


def _create(folder: Path) -> None:
    """Create it atomically: Dagster recovers neither from half a schema nor from two processes making one."""
    scratch = tempfile.mkdtemp(prefix=".", suffix=".anarres-tmp", dir=folder.parent)
    try:
        Path(scratch, "dagster.yaml").write_text(_SETTINGS, encoding="utf-8")
        with dg.DagsterInstance.local_temp(scratch) as instance:
            instance.all_instigator_state()
        os.rename(scratch, folder)
    except OSError:
        if not folder.is_dir():  # else another command got there first
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
