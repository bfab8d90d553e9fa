"""A record of either kind, to and from its file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from anarres.common.canonical import digest, to_json
from anarres.common.files import MIB, shown
from anarres.common.schema import Closed, validated
from anarres.errors import AnarresError
from anarres.measure.records.environment import EnvironmentRecord, manifest_digest
from anarres.measure.records.kinds import DIGEST_KEYS, MAX_JSON_BYTES, Document, Kind, kind_of, read_document
from anarres.measure.records.profile import Profile

_RULES: dict[Kind, tuple[type[Closed], Callable[[dict[str, Any]], str]]] = {
    "environment record": (EnvironmentRecord, manifest_digest),
    "profile": (Profile, digest),
}


def record_bytes(record: dict[str, Any]) -> bytes:
    """A record as its file holds it: indented, `schema_version` first."""
    content = to_json({"schema_version": record["schema_version"], **record}, indent=2) + b"\n"
    if len(content) > MAX_JSON_BYTES:
        raise AnarresError(
            f"the record would be over the limit of {MAX_JSON_BYTES // MIB:,} MiB, and could not be read "
            "again. Measure a sample of the tasks."
        )
    return content


def record_digest(record: dict[str, Any]) -> str:
    return str(record[DIGEST_KEYS[kind_of(record, "the record")]])


def read_record(path: Path) -> dict[str, Any]:
    """A record whose fields, counts and digest all hold."""
    return verify_record(read_document(path))


def verify_record(document: Document) -> dict[str, Any]:
    kind, path, record = document
    if kind not in DIGEST_KEYS:
        way_out = "Give a record." if kind == "envelope" else "Make one from it with `anarres measure`."
        raise AnarresError(f"{shown(path)}: this {kind} is not a record. {way_out}")
    model, digest_of = _RULES[kind]
    validated(model, record, shown(path))
    key = DIGEST_KEYS[kind]
    if digest_of({name: value for name, value in record.items() if name != key}) != record[key]:
        raise AnarresError(
            f"{shown(path)}: `{key}` does not match the content, so the record was changed after it was "
            "made. Restore the file, or run `anarres measure` again."
        )
    return record
