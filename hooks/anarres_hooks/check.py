"""`check`: validate manifests, regenerate snapshots, report drift."""

import time
from collections.abc import Sequence
from pathlib import Path

from anarres.checking import drift, stored_drift
from anarres.describing import Target
from anarres.environment import Environment
from anarres.errors import AnarresError
from anarres.finding import Change, Finding
from anarres.project import Project, discover
from anarres.revision import departure, pin_command
from anarres.threads import in_threads
from anarres_hooks.outcome import Outcome, joined
from anarres_hooks.survey import finding, survey, targets


def check(
    paths: Sequence[Path] = (),
    *,
    python: str | None = None,
    cache: bool = True,
    fix: bool = False,
    trace_budget: float | None = None,
) -> Outcome:
    deadline = None if trace_budget is None else time.time() + trace_budget
    outcomes = []
    for project, manifests, is_whole in discover(paths, python, cache):
        with project:
            outcomes.append(_check_project(project, manifests, is_whole, fix, deadline))
    return joined(outcomes)


def _check_project(
    project: Project, manifests: list[Path], is_whole: bool, fix: bool, deadline: float | None
) -> Outcome:
    environments, findings = survey(project, manifests)
    subjects, more = targets(project, environments, policies=is_whole)
    findings += more
    stored = [stored_drift(target) for target in subjects]
    stale = [target for target, changes in zip(subjects, stored, strict=True) if changes is None]
    computed = in_threads(lambda target: drift(target, deadline), stale)
    written: list[str] = []
    for target, known in zip(subjects, stored, strict=True):
        changes = next(computed) if known is None else known
        findings += (finding(target, change) for change in [*changes, *_untracked(target)])
        if fix and {change.severity for change in changes} - {"info"} == {"compatible"}:
            from anarres_hooks.accept import write_compatible

            written += write_compatible(target)
    findings += filter(None, map(_stale_pin, environments))
    return Outcome(findings, len(subjects), len(subjects) - len(stale), written)


def _stale_pin(environment: Environment) -> Finding | None:
    try:
        cause = departure(environment)
    except AnarresError:  # its interpreter fails, which is reported already
        return None
    if cause is None:
        return None
    message = f"{cause}. Measurements follow the pin; `{pin_command(environment)}` moves it."
    return Finding(
        environment.id, "info", "stale-pin", environment.project.relative(environment.manifest.path), message
    )


def _untracked(target: Target) -> list[Change]:
    """What a clean clone will lack."""
    tree = target.session.project.tree
    if not tree.tracked.get(target.session.project.relative(target.envelope)):
        return []
    names = sorted(name for name in target.session.project_files() if not tree.tracked.get(name))
    if not names:
        return []
    text = (
        f"it reads {', '.join(names[:5])}, which git does not track, so a clean clone may behave otherwise."
    )
    return [Change("info", "untracked-input", text)]
