"""The gate on 10,000 Harbor tasks. No other tool does this job, so the target is a time and not a ratio."""

import itertools
import tempfile

from benchmarks.timing import compile_ours, seconds
from tests.harbor.specimens import adopt, task_files
from tests.workspace import Workspace

TASKS = 10_000
TARGET = 1.0
"""Seconds for a check after one task was edited."""


def repository(folder, count=TASKS):
    workspace = Workspace(folder)
    workspace.git("init", "-q", "-b", "main")
    workspace.git("config", "gc.auto", "0")  # or it would pack in the background while the checks are timed
    for number in range(count):
        for name, text in task_files().items():
            workspace.write(f"tasks/task-{number:05}/{name}", f"{text}\n# {number}\n")
    adopt(workspace)
    return workspace


def main():
    compile_ours()
    with tempfile.TemporaryDirectory() as folder:
        workspace, numbers = repository(folder), itertools.count()

        def edit():
            workspace.write(f"tasks/task-{next(numbers):05}/instruction.md", "Do it another way.")

        cold = seconds(lambda: workspace.anarres("check", "--no-cache"), repeats=1)
        workspace.anarres("check")
        unchanged = seconds(lambda: workspace.anarres("check"))
        edited = seconds(lambda: workspace.anarres("check", status=1), edit)
    print(f"harbor: check of {TASKS:,} tasks, without the store: {cold:.2f} s")
    print(f"harbor: check of {TASKS:,} tasks, nothing changed: {unchanged:.2f} s")
    print(
        f"harbor: check of {TASKS:,} tasks, one edited: {edited:.2f} s (no peer; target under {TARGET:g} s)"
    )


if __name__ == "__main__":
    main()
