"""Recognising the kind of a file by its `schema_version`."""

from pathlib import Path
from typing import Any, Literal, NamedTuple

from anarres.common.files import MIB, read_json, shown
from anarres.errors import AnarresError, suggestion
from anarres.repo.tree import LOCK, MANIFEST

MAX_JSON_BYTES = 1024 * MIB

PROFILE_INPUT_FILE = "profile-input.json"
ATTEMPTS_TABLE_FILE = "attempts.parquet"
PROBE_RUN_FILE = "probe.json"
ATTEMPT_LINES_FILE = "attempts.jsonl"
MEASUREMENT_FILES = (PROFILE_INPUT_FILE, ATTEMPTS_TABLE_FILE, PROBE_RUN_FILE, ATTEMPT_LINES_FILE)
_OF_A_SOURCE = {
    MANIFEST: "Measure the source with `anarres probe` first.",
    LOCK: "It is part of a snapshot, which `anarres check` reads.",
}

Kind = Literal["grouped probe", "probe run", "profile input", "environment record", "profile", "envelope"]

_BY_SCHEMA_VERSION: dict[str, Kind] = {
    "anarres.probe-run.v1": "probe run",
    "anarres.environment-profile-input.v1": "profile input",
    "anarres.environment-manifest.v1": "environment record",
    "anarres.environment-profile.v1": "profile",
}
MEASUREMENTS: tuple[Kind, ...] = ("grouped probe", "probe run", "profile input")
DIGEST_KEYS: dict[Kind, str] = {"environment record": "manifest_digest", "profile": "profile_digest"}


class Document(NamedTuple):
    kind: Kind
    path: Path
    """The JSON file itself, where a folder was given."""
    parsed: dict[str, Any]


def is_measurement(path: Path) -> bool:
    """Whether `qualify` should take `path` for a measurement and not for a source. Reads no file."""
    if path.is_dir():
        held = any((path / name).exists() for name in MEASUREMENT_FILES)
        return held and not (path / MANIFEST).exists()
    return path.suffix.lower() in (".json", ".jsonl", ".parquet")


def read_document(path: Path) -> Document:
    """A file, or the one that leads a measurement's folder: parsed, but not yet validated."""
    if path.is_dir():
        path = _leading_file(path)
    elif path.name in (ATTEMPT_LINES_FILE, ATTEMPTS_TABLE_FILE) and path.exists():
        raise AnarresError(f"{shown(path)} is part of a measurement. Give its folder, {shown(path.parent)}.")
    if path.name in _OF_A_SOURCE:
        raise AnarresError(f"{shown(path)}: not a measurement or a record. {_OF_A_SOURCE[path.name]}")
    parsed = read_json(path, MAX_JSON_BYTES)
    if not isinstance(parsed, dict):
        raise AnarresError(f"{shown(path)}: not a JSON object. Give a measurement or a record.")
    return Document(kind_of(parsed, shown(path)), path, parsed)


def kind_of(parsed: dict[str, Any], place: str) -> Kind:
    version = parsed.get("schema_version")
    if isinstance(version, str) and version in _BY_SCHEMA_VERSION:
        return _BY_SCHEMA_VERSION[version]
    if isinstance(version, int) and "kind" in parsed:
        return "envelope"
    if "schema_version" not in parsed and parsed.keys() & {"groups", "probe_contract"}:
        return "grouped probe"
    if version is None:
        raise AnarresError(
            f"{place}: has no `schema_version`, nor the `groups` of a grouped probe. "
            "Give a measurement or a record."
        )
    text = str(version)[:80]
    raise AnarresError(
        f"{place}: the `schema_version` {text!r} is not that of a measurement or a record."
        + (suggestion(text, _BY_SCHEMA_VERSION) or f" Use one of {', '.join(_BY_SCHEMA_VERSION)}.")
    )


def _leading_file(folder: Path) -> Path:
    found = [folder / name for name in (PROFILE_INPUT_FILE, PROBE_RUN_FILE) if (folder / name).exists()]
    if not found and (folder / MANIFEST).exists():
        return folder / MANIFEST
    if not found:
        raise AnarresError(
            f"{shown(folder)}: holds neither {PROFILE_INPUT_FILE} nor {PROBE_RUN_FILE}. "
            "Give a file, or a folder that `anarres probe` wrote to the end."
        )
    if len(found) > 1:
        raise AnarresError(
            f"{shown(folder)}: holds both {PROFILE_INPUT_FILE} and {PROBE_RUN_FILE}. Give the file you mean."
        )
    return found[0]
