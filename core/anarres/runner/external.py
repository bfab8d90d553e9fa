"""Adapter protocol 2: calling a third party's `anarres-NAME`."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anarres.common import files
from anarres.errors import AnarresError
from anarres.runner.interpreters import without_secrets
from anarres.runner.registry import PREFIX, find_adapter
from anarres.runner.session import Session
from anarres_adapters.api.format import Descriptor, Format
from anarres_adapters.formats import load_format
from anarres_adapters.worker.program import Finished, captured

DESCRIPTOR_FLAG = "--anarres-adapter-descriptor"
PROTOCOL_FLAG = "--anarres-adapter-protocol"
NAME_FLAG = "--anarres-adapter-name"
_DESCRIPTOR_SECONDS = 5
_DESCRIPTOR_BYTES = 256 * 1024
_FOR_EVER = 1e9
_OUTPUT_BYTES = 64 * files.MIB


def descriptor_document(name: str, executable: str) -> dict[str, Any]:
    from anarres.common.schema import validated
    from anarres.runner.descriptor import DescriptorFile

    try:
        done = captured(
            [executable, DESCRIPTOR_FLAG], without_secrets(), _DESCRIPTOR_SECONDS, _DESCRIPTOR_BYTES, None
        )
        if done.status:
            raise AnarresError(f"{executable}: {done.failure()}")
        document = validated(DescriptorFile, printed_json(done, executable), executable).model_dump()
        if (document["name"], document["executable"]) != (name, PREFIX + name):
            raise AnarresError(
                f"{executable}: its `name` must be `{name}` and its `executable` `{PREFIX}{name}`"
            )
    except AnarresError as error:
        raise AnarresError(
            f"the {name} adapter gives no valid descriptor: {str(error).rstrip('.')}. Reinstall or mend it."
        ) from None
    return document


def built_in_document(name: str) -> dict[str, Any]:
    descriptor = load_format(name).descriptor
    return {
        "schema_version": "anarres.adapter-descriptor.v1",
        "name": name,
        "version": descriptor.version,
        "protocol_version": 2,
        "domain": descriptor.domain,
        "executable": PREFIX + name,
        "profile_schema_versions": ["anarres.environment-profile.v1"],
        "capabilities": sorted(descriptor.capabilities),
        "source_formats": sorted(descriptor.source_formats),
    }


def identified(name: str) -> dict[str, Any]:
    """For `adapter list`: whether the adapter that answers to a name is ours, and its descriptor."""
    executable = find_adapter(name).executable
    document = descriptor_document(name, executable) if executable else built_in_document(name)
    return {"built_in": executable is None, "descriptor": document}


def read_descriptor(name: str, executable: str) -> Descriptor:
    document = descriptor_document(name, executable)
    formats, capabilities = tuple(document["source_formats"]), tuple(document["capabilities"])
    return Descriptor(name, document["version"], document["domain"], formats, capabilities)


def printed_json(done: Finished, executable: str) -> Any:
    return files.parse_json(done.stdout, Path(executable))


def command(adapter: Format, words: Sequence[str]) -> list[str]:
    assert adapter.executable is not None
    return [adapter.executable, PROTOCOL_FLAG, "2", NAME_FLAG, adapter.descriptor.name, *words]


def run(adapter: Format, words: Sequence[str], folder: Path | None = None) -> int:
    """With our own streams. The status is the adapter's, a signal counting as a shell would count it."""
    status = subprocess.run(command(adapter, words), cwd=folder, check=False).returncode
    return status if status >= 0 else 128 - status


def capture(adapter: Format, words: Sequence[str], folder: Path | None = None) -> Finished:
    """For a result that is not stored."""
    return captured(command(adapter, words), without_secrets(), None, _OUTPUT_BYTES, str(folder or "."))


def observe(
    session: Session, adapter: Format, words: Sequence[str], timeout: float | None = None, scratch: str = ""
) -> Finished:
    """Run it from the project's root under a worker, which sees what it reads. It writes in `scratch`."""
    session.rely_on("env:*")
    arguments = command(adapter, words), without_secrets(), timeout, _OUTPUT_BYTES, session.root
    done = session.call(captured, *arguments, timeout=_FOR_EVER, python=sys.executable, scratch=scratch)
    return Finished(*done)._replace(private_files=session.private_files())


def require(adapter: Format, capability: str) -> None:
    if capability not in adapter.descriptor.capabilities:
        raise AnarresError(
            f"the {adapter.descriptor.name} adapter does not have the capability `{capability}`. "
            "See what it can do with `anarres adapter list`."
        )


def manifest_for(session: Session, manifest: Path) -> Path:
    """The manifest to hand over: for a pinned commit, a copy of today's among that commit's files."""
    if session.subject.export is None:
        return manifest
    top, export = session.subject.export
    copy = Path(export, os.path.relpath(manifest, top))
    if not copy.resolve().is_relative_to(export):
        raise AnarresError(
            f"{files.shown(manifest)} lies outside the repository that it pins. Move it there."
        )
    files.write(copy, manifest.read_bytes())
    return copy


def qualify_words(manifest: Path, as_json: bool, rest: Sequence[str]) -> list[str]:
    return ["qualify-source", "--manifest", str(manifest), *(["--json"] if as_json else []), *rest]


def probe_words(
    manifest: Path, policy: str, revision: str, output: Path, force: bool, rest: Sequence[str]
) -> list[str]:
    named = ["--manifest", str(manifest), "--policy", policy, "--policy-revision", revision]
    return ["probe-source", *named, "--output", str(output), *(["--force"] if force else []), *rest]
