"""Turning any measurement into a record."""

from pathlib import Path
from typing import Any

from anarres.common.files import shown
from anarres.errors import AnarresError
from anarres.measure.records.environment import make_environment_record
from anarres.measure.records.grouped import ProbeGroups, read_grouped_probe
from anarres.measure.records.kinds import (
    ATTEMPTS_TABLE_FILE,
    MEASUREMENTS,
    PROFILE_INPUT_FILE,
    Document,
    read_document,
)
from anarres.measure.records.profile import make_profile


def measure(path: Path) -> dict[str, Any]:
    """The record of a built-in probe's folder, a profile input, a probe run or a grouped probe."""
    document = read_document(path)
    if document.kind == "profile input":
        return read_profile_input(document)
    return make_environment_record(read_probe(document), shown(path))


def read_profile_input(document: Document) -> dict[str, Any]:
    """Its profile, after checking that the table of attempts beside it matches its digest."""
    profile = make_profile(document.parsed, shown(document.path))
    stated = profile.get("attributes", {}).get("attempts_digest")
    table = document.path.with_name(ATTEMPTS_TABLE_FILE)
    if stated and document.path.name == PROFILE_INPUT_FILE and table.exists():
        _verify_attempts(table, stated)
    return profile


def read_probe(document: Document) -> ProbeGroups:
    if document.kind not in MEASUREMENTS:
        way_out = "validate" if document.kind == "envelope" else "design"
        raise AnarresError(
            f"{shown(document.path)}: this {document.kind} is not a measurement. "
            f"Give it to `anarres {way_out}`."
        )
    if document.kind == "grouped probe":
        return read_grouped_probe(document.parsed, shown(document.path))
    from anarres.measure.records.probe_run import read_probe_run  # brings Arrow, which the others do without

    return read_probe_run(document)


def _verify_attempts(path: Path, stated: object) -> None:
    import pyarrow as pa
    from pyarrow.parquet import ParquetFile

    from anarres.measure.statistics import COLUMNS, attempts_digest

    try:
        with ParquetFile(path) as file:
            found = attempts_digest(file.read(columns=COLUMNS))
    except (pa.ArrowException, KeyError, OSError, ValueError) as error:
        raise AnarresError(
            f"{shown(path)}: not a table of attempts ({error}). Run `anarres probe` again."
        ) from None
    if found != stated:
        raise AnarresError(
            f"{shown(path)}: these are not the attempts that {PROFILE_INPUT_FILE} was made from. "
            "Restore the file, or run `anarres probe` again."
        )
