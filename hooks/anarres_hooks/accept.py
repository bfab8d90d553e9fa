"""`accept`: write the snapshots that approve what is there now."""

from collections.abc import Sequence
from pathlib import Path

from anarres.approval import Approval, NothingChosen, approve
from anarres.checking import cannot_describe
from anarres.describing import Target
from anarres.errors import AnarresError
from anarres.project import discover
from anarres.threads import in_threads
from anarres.verdict import trace_remarks
from anarres_hooks.outcome import Outcome, joined
from anarres_hooks.survey import finding, survey, targets


def accept(paths: Sequence[Path] = (), *, python: str | None = None, only: Sequence[str] = ()) -> Outcome:
    outcomes = []
    for project, manifests, is_whole in discover(paths, python):
        with project:
            environments, findings = survey(project, manifests)
            subjects, more = targets(project, environments, policies=is_whole)
            outcomes += [
                Outcome(findings + more),
                *in_threads(lambda target: _accept(target, only), subjects),
            ]
    outcome = joined(outcomes)
    if only and not outcome.checked:
        raise AnarresError(
            f"--only {' '.join(only)} matches no id in an existing snapshot or source. "
            "Use an id that `anarres check` names; a first snapshot is accepted whole."
        )
    return outcome


def write_compatible(target: Target) -> list[str]:
    """For `check --fix`: write the snapshot if all that it approves is compatible."""
    approval = approve(target)
    is_harmless = all(change.severity in ("compatible", "info") for change in approval.changes)
    return _write(target, approval) if is_harmless else []


def _accept(target: Target, only: Sequence[str]) -> Outcome:
    try:
        approval = approve(target, only)
    except NothingChosen:
        return Outcome([])
    except AnarresError as error:
        approval = Approval([cannot_describe(error)], None)
    written = _write(target, approval)
    remarks = trace_remarks(approval.snapshot) if approval.snapshot and written else []
    return Outcome([finding(target, change) for change in approval.changes + remarks], 1, 0, written)


def _write(target: Target, approval: Approval) -> list[str]:
    paths = target.paths.write(approval.snapshot) if approval.snapshot else []
    return [target.session.project.relative(path) for path in paths]
