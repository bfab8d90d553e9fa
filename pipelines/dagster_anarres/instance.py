"""The Dagster instance that `anarres run` and `anarres ui` share."""

import os
import shutil
import tempfile
from pathlib import Path

import dagster as dg

from anarres import files
from anarres.errors import AnarresError

_SETTINGS = """\
telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""


def home(generated: Path) -> Path:
    """`DAGSTER_HOME`, else a folder of the project's, whose `dagster.yaml` is the user's to edit."""
    if given := os.environ.get("DAGSTER_HOME"):
        if not os.path.isdir(os.path.expanduser(given)):
            raise AnarresError(f"DAGSTER_HOME names {given}, which is no folder. Create it, or unset it.")
        return Path(given).expanduser().absolute()
    folder = generated / "dagster"
    if not folder.is_dir():
        files.ignored_folder(generated)
        _create(folder)
    return folder


def open_instance(generated: Path) -> dg.DagsterInstance:
    return dg.DagsterInstance.from_config(str(home(generated)))


def _create(folder: Path) -> None:
    """Whole or not at all: Dagster recovers neither from half a schema nor from two processes making one."""
    scratch = tempfile.mkdtemp(prefix=".", suffix=".anarres-tmp", dir=folder.parent)
    try:
        Path(scratch, "dagster.yaml").write_text(_SETTINGS, encoding="utf-8")
        with dg.DagsterInstance.from_config(scratch) as instance:
            instance.all_instigator_state()
        os.rename(scratch, folder)
    except OSError:
        if not folder.is_dir():  # else another command got there first
            raise
    finally:
        shutil.rmtree(scratch, ignore_errors=True)
