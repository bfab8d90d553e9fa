"""What a manifest says and what can be done with it, found without running the environment."""

import os
from typing import TypedDict

from anarres.errors import AnarresError
from anarres.project.manifest import SCHEMA_VERSION
from anarres.project.project import Environment


class Inspection(TypedDict):
    """What `inspect --json` prints."""

    schema_version: str
    manifest: str
    environment_id: str
    domain: str
    adapter: str
    adapter_installed: bool
    required_adapter_version: str
    installed_adapter_version: str | None
    native_format: str
    native_format_supported: bool
    source_uri: str
    resolved_local_source: str | None
    source_exists: bool | None
    source_revision: str
    source_license: str
    can_qualify: bool
    can_probe: bool
    source_valid: bool
    qualification_ready: bool
    probe_ready: bool
    issues: list[str]


def inspection(environment: Environment) -> Inspection:
    manifest = environment.manifest
    try:
        descriptor = environment.adapter.descriptor
    except AnarresError:
        descriptor = None
    capabilities = descriptor.capabilities if descriptor else ()
    local = None if "://" in manifest.uri else os.path.normpath(environment.folder / manifest.uri)
    issues = [issue.message for issue in environment.issues()]
    can_qualify, can_probe = "source-qualification" in capabilities, "policy-probe" in capabilities
    return {
        "schema_version": SCHEMA_VERSION,
        "manifest": str(manifest.path),
        "environment_id": manifest.environment_id,
        "domain": manifest.domain,
        "adapter": manifest.adapter,
        "adapter_installed": descriptor is not None,
        "required_adapter_version": manifest.adapter_version,
        "installed_adapter_version": descriptor.version if descriptor else None,
        "native_format": manifest.native_format,
        "native_format_supported": descriptor is not None
        and manifest.native_format in descriptor.source_formats,
        "source_uri": manifest.uri,
        "resolved_local_source": local,
        "source_exists": os.path.exists(local) if local else None,
        "source_revision": manifest.revision,
        "source_license": manifest.license,
        "can_qualify": can_qualify,
        "can_probe": can_probe,
        "source_valid": not issues,
        "qualification_ready": can_qualify and not issues,
        "probe_ready": can_probe and not issues,
        "issues": issues,
    }


def remarks(environment: Environment) -> list[str]:
    """For people: what a usable manifest still needs, such as a simulator or a new pin."""
    from anarres.project.revision import not_covered, pin_command, pin_mismatch

    kind = environment.manifest.revision.partition(":")[0]
    found = []
    if kind not in ("sha256", "git", "pypi"):
        found.append("The revision is free text, and so unverified.")
    elif kind != "pypi" and (cause := pin_mismatch(environment)):  # a package's version would need a worker
        found.append(f"{cause[0].upper()}{cause[1:]}; `{pin_command(environment)}` pins what is there now.")
    elif uncovered := not_covered(environment, environment.manifest.revision):
        found.append(uncovered)
    return found + environment.adapter.missing_packages(environment.python)
