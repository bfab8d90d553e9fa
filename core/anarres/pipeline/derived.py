"""Records and comparisons, which follow from other results alone."""

import contextlib
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from anarres.common import files
from anarres.measure.probing.measurement import Measurement
from anarres.pipeline.step import STALE, Result, Step, result, version_of
from anarres.project.project import Project
from anarres.store.cache import Seen


def record_path(project: Project, step: Step) -> Path:
    return project.generated / "records" / step.owner / f"{step.trial}.json"


def record(project: Project, measurement: Result, compute: bool) -> Result:
    make = Measurement(measurement.value, False).record
    return _remembered(project, ["record", measurement.version], make, compute)


def comparison(
    project: Project, records: Mapping[Step, Result], missing: Mapping[str, str], compute: bool
) -> Result:
    """Its value has `comparison`, which is None without records, and `missing`."""
    absent = [{"environment_id": id, "reason": reason} for id, reason in missing.items()]
    if not records:
        return Result("read", {"comparison": None, "missing": absent}, version=version_of(list(missing)))
    paths = {step: record_path(project, step).relative_to(project.root).as_posix() for step in records}

    def make() -> dict[str, Any]:
        from anarres.compare.comparison import compare

        return compare([(paths[step], found.value) for step, found in records.items()])

    work = ["comparison", [[paths[step], found.version] for step, found in records.items()]]
    found = _remembered(project, work, make, compute)
    if found is STALE:
        return STALE
    # Without the reasons, whose paths start from the working directory.
    version = version_of([found.version, list(missing)])
    return Result(found.state, {"comparison": found.value, "missing": absent}, version=version)


def copy_record(project: Project, step: Step, record: dict[str, Any] | None) -> None:
    """For `anarres design` and for users' own assets. The store has the original.

    Without a record the earlier copy goes, or it would pass for the environment's present one.
    """
    path = record_path(project, step)
    if record is None:
        path.unlink(missing_ok=True)
        return
    with contextlib.suppress(OSError, ValueError):
        if json.loads(path.read_bytes()) == record:
            return
    from anarres.measure.records.record import record_bytes

    files.ignored_folder(project.generated)
    files.write(path, record_bytes(record))


def _remembered(project: Project, work: list[Any], make: Callable[[], Any], compute: bool) -> Result:
    if hit := project.cache.find(work, ""):
        return result("reused", hit.value)
    if not compute:
        return STALE
    value = json.loads(json.dumps(make()))  # the same whether it is computed or recalled
    project.cache.keep(work, "", value, Seen())
    return result("computed", value)
