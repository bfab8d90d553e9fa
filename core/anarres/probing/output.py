"""A measurement's folder: what it holds, and writing it whole."""

import fcntl
import os
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anarres import canonical
from anarres.errors import AnarresError
from anarres.files import refuse_to_replace, shown
from anarres.records.kinds import ATTEMPT_LINES_FILE, ATTEMPTS_TABLE_FILE, PROBE_RUN_FILE, PROFILE_INPUT_FILE

if TYPE_CHECKING:
    from anarres.probing.probe import Probe

# A folder counts as a measurement by its leading file, so that goes first and comes last.
_LEADING = (PROFILE_INPUT_FILE, PROBE_RUN_FILE)
_OURS = (*_LEADING, ATTEMPTS_TABLE_FILE, ATTEMPT_LINES_FILE)


def contents(
    probe: "Probe", profile_input: dict[str, Any], rows: list[dict[str, Any]]
) -> Mapping[str, bytes]:
    if hasattr(probe.module, "interchange"):
        manifest = probe.environment.manifest
        identity = {
            "environment_id": manifest.environment_id,
            "policy_id": probe.policy.spec["name"],
            "policy_revision": probe.policy.revision,
            "source_license": manifest.license,
            "source_revision": manifest.revision,
            "source_uri": manifest.uri,
        }
        own: Mapping[str, bytes] | None = probe.module.interchange(probe.request, identity, probe.plan, rows)
        if own is not None:
            return own
    import pyarrow as pa
    from pyarrow import parquet

    from anarres.probing.assembly import table

    buffer = pa.BufferOutputStream()
    parquet.write_table(table(rows), buffer)
    return {
        ATTEMPTS_TABLE_FILE: buffer.getvalue().to_pybytes(),
        PROFILE_INPUT_FILE: canonical.to_json(profile_input, indent=2) + b"\n",
    }


def refuse_to_write(folder: Path, force: bool) -> None:
    """Say before a long probe what would stop its result from being written."""
    nearest = next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))
    if not nearest.is_dir():
        raise AnarresError(
            f"{shown(nearest)} is a file, and a measurement is a folder. Choose another output."
        )
    if not os.access(nearest, os.W_OK):
        raise AnarresError(f"{shown(nearest)} cannot be written to. Choose another output.")
    if nearest == folder and any(not name.endswith(".anarres-tmp") for name in os.listdir(folder)):
        refuse_to_replace(folder, force)


def write(folder: Path, files: Mapping[str, bytes], force: bool) -> None:
    """An earlier measurement there is replaced, and nothing else in the folder is touched."""
    staging = (folder if folder.is_dir() else folder.parent) / f".{os.urandom(6).hex()}.anarres-tmp"
    staging.mkdir(parents=True)
    try:
        for name, content in files.items():
            (staging / name).write_bytes(content)
        with _alone_in(folder.absolute().parent):
            refuse_to_write(folder, force)  # again, for another command may have written there meanwhile
            if not folder.is_dir():
                staging.rename(folder)
                return
            for name in _OURS:
                (folder / name).unlink(missing_ok=True)
            for name in sorted(files, key=lambda name: name in _LEADING):
                (staging / name).replace(folder / name)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(folder)) from None
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def _alone_in(folder: Path) -> Iterator[None]:
    """A lock on the folder itself, since a lock file would be left among the user's own."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
