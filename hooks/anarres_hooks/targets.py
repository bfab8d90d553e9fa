"""The environments and policies that the gate checks, and the findings that need no code to run."""

import os
from pathlib import Path

from anarres.common.invalid_file import InvalidFile
from anarres.errors import AnarresError, suggestion
from anarres.gate.describe import Target, can_describe, environment_target, policy_target
from anarres.gate.finding import Change, Finding, Severity
from anarres.project.discovery import Selection
from anarres.project.project import Environment, Project, ids
from anarres.project.settings import PYPROJECT
from anarres.project.source_fields import is_spdx
from anarres.repo.missing import explain
from anarres.repo.tree import ENVELOPE, LOCK, MANIFEST


def read_manifests(project: Project, manifests: list[Path]) -> tuple[list[Environment], list[Finding]]:
    """The environments whose manifest is usable, and what is wrong with any."""
    environments: list[Environment] = []
    findings: list[Finding] = []
    first: dict[str, Path] = {}
    for path in manifests:
        name = path.parent.name
        try:
            environment = project.environment(path)
            name = environment.id
            if not is_spdx(environment.manifest.license, project.parsed):
                message = (
                    f"`{environment.manifest.license}` is not an SPDX licence expression. Write one such as "
                    "MIT or Apache-2.0, or LicenseRef-NAME for terms of your own."
                )
                findings.append(on_key(environment, ("source", "license"), "info", "license", message))
            if first.setdefault(name, path) != path:
                message = (
                    f"the id `{name}` is also that of {project.relative(first[name])}. Give each its own."
                )
                findings.append(on_key(environment, ("environment_id",), "error", "duplicate-id", message))
            environment.refuse(environment.issues())
        except AnarresError as error:
            findings += errors(project, name, "invalid-manifest", path, error)
        else:
            environments += [environment] if first[name] == path else []
    return environments, findings


def targets(selection: Selection, environments: list[Environment]) -> tuple[list[Target], list[Finding]]:
    project = selection.project
    found: list[Target] = []
    findings: list[Finding] = []
    for environment in environments:
        try:
            if can_describe(environment):
                found.append(environment_target(environment))
            else:
                message = (
                    f"not checked for drift: the {environment.manifest.adapter} adapter cannot describe."
                )
                findings.append(on_key(environment, ("adapter",), "info", "not-described", message))
        except AnarresError as error:
            findings += errors(project, environment.id, "no-interpreter", environment.manifest.path, error)
    for name in project.settings.policies if selection.is_whole else ():
        try:
            found += filter(None, [policy_target(project, name)])
        except AnarresError as error:
            findings += errors(project, name, "invalid-policy", project.root / PYPROJECT, error)
    return found, findings


def unused_settings(project: Project, environments: list[Environment]) -> list[Finding]:
    """Tables for ids that no manifest has: a typo there would drop an interpreter or an oracle in silence."""
    unused = project.settings.environments.keys() - {environment.id for environment in environments}
    known = ids(project) if unused else {}
    place = project.relative(project.root / PYPROJECT)
    text = f"{PYPROJECT} has settings for this id, and no manifest has it."
    return [
        Finding(name, "info", "unused-settings", place, text + suggestion(name, known))
        for name in sorted(unused - known.keys())
    ]


def not_checked_out(selection: Selection, severity: Severity) -> list[Finding]:
    """The manifests, policies' snapshots and submodules that were asked for, and that the checkout lacks."""
    project = selection.project
    policies = {f"{name}.describe.json": name for name in project.settings.policies}
    findings = []
    for name, cause in project.tree.not_checked_out.items():
        folder, file = os.path.split(name)
        if file == MANIFEST or file in policies:
            is_asked = selection.covers(Path(name))
        else:
            is_asked = cause == "submodule" and Path(name) in selection.places
        if is_asked:
            text = f"not checked: {explain({name: cause})} Or name only the paths to check."
            id = os.path.basename(folder) if file == MANIFEST else policies.get(file, file)
            findings.append(Finding(id, severity, "incomplete-checkout", project.relative(Path(name)), text))
    return findings


def orphans(selection: Selection, staged: bool = False) -> dict[Finding, list[Path]]:
    """The snapshots whose manifest is gone, each with the finding that says so."""
    project, tracked = selection.project, selection.project.tree.tracked
    found = {}
    for name in project.tree.called(LOCK):
        if staged and not tracked[name]:
            continue
        manifest = name.removesuffix(LOCK) + MANIFEST
        if os.path.exists(f"{project.tree.top}/{manifest}") and (not staged or tracked.get(manifest)):
            continue
        if f"{project.tree.top}/{manifest}" in project.tree.not_checked_out:
            continue
        lock = Path(project.tree.top, name)
        if lock.exists() and selection.covers(lock):
            message = (
                f"its {MANIFEST} is gone, or not in git. Restore it; `anarres accept` removes the snapshot."
            )
            removal = Finding(lock.parent.name, "breaking", "environment-removed", name, message)
            found[removal] = [path for path in (lock.with_name(ENVELOPE), lock) if path.exists()]
    return found


def on_key(
    environment: Environment, key: tuple[str, ...], severity: Severity, rule: str, message: str
) -> Finding:
    manifest = environment.manifest
    place = environment.project.relative(manifest.path)
    return Finding(environment.id, severity, rule, place, message, manifest.line_of(*key))


def errors(project: Project, name: str, rule: str, path: Path, error: AnarresError) -> list[Finding]:
    if isinstance(error, InvalidFile):
        place = project.relative(error.path)
        return [Finding(name, "error", rule, place, message, line) for line, message in error.problems]
    return [Finding(name, "error", rule, project.relative(path), str(error))]


def finding(target: Target, change: Change) -> Finding:
    """A failure points at the manifest, drift in some entries at the lock file, the rest at the envelope."""
    path = target.lock if target.lock and change.entries else target.envelope
    place = target.session.project.relative(target.declared_in if change.severity == "error" else path)
    return Finding.of(change, target.id, place)
