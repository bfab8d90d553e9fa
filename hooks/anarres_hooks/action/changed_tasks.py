"""The input `changed-since`: qualifying the tasks that a change has touched."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from anarres.errors import AnarresError
from anarres.gate.finding import Finding
from anarres.measure.arguments import options_of
from anarres.measure.qualification import arguments_of, is_failure, qualification_in
from anarres.project.discovery import discover
from anarres.project.project import Environment
from anarres_hooks.targets import errors, read_manifests


def qualify_changed(paths: Sequence[Path], python: str | None, commit: str) -> Iterator[Finding]:
    for selection in discover(paths, python, cache=False):
        with selection.project as project:
            for environment in read_manifests(project, selection.manifests)[0]:
                try:
                    if _takes_changed_since(environment):
                        yield from _failures(environment, commit)
                except AnarresError as error:
                    yield from errors(
                        project, environment.id, "qualification", environment.manifest.path, error
                    )


def _takes_changed_since(environment: Environment) -> bool:
    can_qualify = "source-qualification" in environment.adapter.descriptor.capabilities
    return can_qualify and "changed_since" in (options_of(environment.adapter, "qualify") or {})


def _failures(environment: Environment, commit: str) -> Iterator[Finding]:
    # The gate follows the working tree: a pull request's tasks are tried whether or not it moved the pin.
    result = qualification_in(
        environment, environment.session(), arguments_of(environment, ["--changed-since", commit])
    )
    place = environment.project.relative(environment.manifest.path)
    tried = result.get("tasks", [])
    faulty = [task for task in tried if task["status"] in ("repair", "quarantine", "not_tried")]
    failures = [check["summary"] for check in result["checks"] if is_failure(check)]
    details = [
        f"`{task['task_id']}`: {task['status']} ({task['reason']})\n{task['detail']}".strip()
        for task in faulty
    ]
    if failures:
        yield Finding(environment.id, "error", "qualification", place, "\n".join(failures + details))
    else:
        names = ", ".join(f"`{task['task_id']}`" for task in tried) or "none"
        text = "\n".join([f"tasks changed since {commit[:12]}, and so qualified: {names}.", *details])
        yield Finding(environment.id, "info", "qualification", place, text)
