"""Which tasks a run is about."""

import os

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.protocol import Session
from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.harbor.tasks import Task
from anarres_adapters.rollout.variants import matches


def chosen(session: Session, tasks: list[Task], arguments: Arguments) -> list[Task]:
    if arguments["only"]:
        tasks = [task for task in tasks if matches(task.id, arguments["only"])]
        if not tasks:
            raise AnarresError("--only matches no task. A task's id is its folder, from the source's.")
    tasks = [task for task in tasks if not matches(task.id, arguments["unchecked"])]
    if arguments.get("changed_since") is None:
        return tasks
    changed = session.changed_since(arguments["changed_since"])
    touched = changed.union(*map(_above, changed))
    return [task for task in tasks if _is_touched(task, changed, touched)]


def _is_touched(task: Task, changed: set[str], touched: set[str]) -> bool:
    """`touched` is what changed with all the folders above. A task may link to what it shares with others."""
    if task.folder in touched or changed & _above(task.folder):  # git names a submodule as one file
        return True
    paths = {task.folder, *(f"{task.folder}/{name}" for name in task.files)}
    return any(os.path.realpath(path) in touched for path in paths if os.path.islink(path))


def _above(path: str) -> set[str]:
    return {path[:end] for end, character in enumerate(path) if character == "/"}
