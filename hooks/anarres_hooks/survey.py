"""What the gate has to look at in a project, and what is wrong before any environment runs."""

from pathlib import Path
from typing import NamedTuple

from anarres.describing import Target, can_describe, environment_target, policy_target
from anarres.environment import Environment
from anarres.errors import AnarresError
from anarres.finding import Change, Finding
from anarres.invalid import InvalidFile
from anarres.project import Project
from anarres.settings import PYPROJECT


class Survey(NamedTuple):
    environments: list[Environment]
    """Those with a usable manifest."""
    findings: list[Finding]


def survey(project: Project, manifests: list[Path]) -> Survey:
    found = Survey([], [])
    first: dict[str, Path] = {}
    for path in manifests:
        name = path.parent.name
        try:
            environment = project.environment(path)
            name = environment.id
            environment.refuse(environment.issues())
        except AnarresError as error:
            found.findings.extend(errors(project, name, "invalid-manifest", path, error))
            continue
        if first.setdefault(name, path) == path:
            found.environments.append(environment)
        else:
            message = f"the id `{name}` is also that of {project.relative(first[name])}. Give each its own."
            line = environment.manifest.line_of("environment_id")
            found.findings.append(
                Finding(name, "error", "duplicate-id", project.relative(path), message, line)
            )
    return found


def targets(
    project: Project, environments: list[Environment], policies: bool
) -> tuple[list[Target], list[Finding]]:
    found: list[Target] = []
    findings: list[Finding] = []
    for environment in environments:
        path = environment.manifest.path
        try:
            if can_describe(environment):
                found.append(environment_target(environment))
            else:
                message = (
                    f"not checked for drift: the {environment.manifest.adapter} adapter cannot describe."
                )
                findings.append(
                    Finding(environment.id, "info", "not-described", project.relative(path), message)
                )
        except AnarresError as error:
            findings += errors(project, environment.id, "no-interpreter", path, error)
    for name in project.settings.policies if policies else ():
        try:
            found += filter(None, [policy_target(project, name)])
        except AnarresError as error:
            findings += errors(project, name, "invalid-policy", project.root / PYPROJECT, error)
    return found, findings


def errors(project: Project, name: str, rule: str, path: Path, error: AnarresError) -> list[Finding]:
    if isinstance(error, InvalidFile):
        place = project.relative(error.path)
        return [Finding(name, "error", rule, place, message, line) for line, message in error.problems]
    return [Finding(name, "error", rule, project.relative(path), str(error))]


def finding(target: Target, change: Change) -> Finding:
    """Drift points at the snapshot; a failure at the manifest."""
    path = target.declared_in if change.severity == "error" else target.envelope
    if target.lock and change.severity == "behavior":
        path = target.lock
    place = target.session.project.relative(path)
    return Finding(
        target.id, change.severity, change.rule, place, change.message, None, tuple(change.entries)
    )
