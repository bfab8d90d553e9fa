"""The Dagster instance that `anarres run` and `anarres ui` share."""

import os
from pathlib import Path

from anarres import files

_SETTINGS = b"""\
telemetry:
  enabled: false
nux:
  enabled: false
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""


def home(generated: Path) -> Path:
    """`DAGSTER_HOME`, else a folder of the project's. Its `dagster.yaml` is the user's to edit."""
    if given := os.environ.get("DAGSTER_HOME"):
        return Path(given).expanduser().absolute()
    folder = generated / "dagster"
    if not (folder / "dagster.yaml").exists():
        files.ignored_folder(generated)
        files.write(folder / "dagster.yaml", _SETTINGS)
    return folder
