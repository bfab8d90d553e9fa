"""The input `changed-since`: qualifying the Harbor tasks that a change has touched."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from anarres.environment import Environment
from anarres.errors import AnarresError
from anarres.finding import Finding
from anarres.project import discover
from anarres.qualification import arguments_of, is_failure, qualification_in
from anarres_hooks.survey import errors, survey


def failed_trials(paths: Sequence[Path], python: str | None, commit: str) -> Iterator[Finding]:
    for selection in discover(paths, python, cache=False):
        with selection.project as project:
            for environment in survey(project, selection.manifests).environments:
                try:
                    yield from (
                        _failures(environment, commit) if environment.manifest.adapter == "harbor" else ()
                    )
                except AnarresError as error:
                    yield from errors(
                        project, environment.id, "qualification", environment.manifest.path, error
                    )


def _failures(environment: Environment, commit: str) -> Iterator[Finding]:
    # The gate follows the working tree: a pull request's tasks are tried whether or not it moved the pin.
    result = qualification_in(
        environment, environment.session(), arguments_of(environment, ["--changed-since", commit])
    )
    place = environment.project.relative(environment.manifest.path)
    tasks = [task for task in result.get("tasks", []) if task["status"] in ("repair", "quarantine")]
    for check in filter(is_failure, result["checks"]):
        yield Finding(environment.id, "error", "qualification", place, check["summary"])
    for task in tasks:
        message = f"`{task['task_id']}`: {task['status']} ({task['reason']})\n{task['detail']}".strip()
        yield Finding(environment.id, "info", "qualification", place, message)
