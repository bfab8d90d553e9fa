"""Validating a file of any kind."""

from pathlib import Path

from anarres.measure.records.kinds import DIGEST_KEYS, read_document
from anarres.measure.records.measure import read_probe, read_profile_input
from anarres.measure.records.record import verify_record
from anarres.repo.tree import MANIFEST


def validate(path: Path) -> str:
    """The kind of a valid file, or of the one that leads a folder."""
    if (path / MANIFEST).exists():
        path /= MANIFEST
    if path.suffix == ".toml":
        from anarres.project.manifest import read_manifest

        read_manifest(path)
        return "manifest"
    document = read_document(path)
    if document.kind == "envelope":
        from anarres.gate.envelope import read_envelope

        read_envelope(path)
    elif document.kind in DIGEST_KEYS:
        verify_record(document)
    elif document.kind == "profile input":
        read_profile_input(document)
    else:
        read_probe(document)
    return document.kind
