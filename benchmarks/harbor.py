"""The gate on 10,000 Harbor tasks. No other tool does this job, so the target is a time and not a ratio."""

import statistics
import tempfile
import time

from tests.harbor.specimens import adopt, task_files
from tests.workspace import Workspace

TASKS = 10_000
TARGET = 1.0
"""Seconds for a check after one task was edited."""


def repository(folder, count=TASKS):
    workspace = Workspace(folder)
    workspace.git("init", "-q", "-b", "main")
    for number in range(count):
        for name, text in task_files().items():
            workspace.write(f"tasks/task-{number:05}/{name}", f"{text}\n# {number}\n")
    adopt(workspace)
    return workspace


def seconds(workspace, *words, status=0):
    began = time.perf_counter()
    workspace.anarres(*words, status=status)
    return time.perf_counter() - began


def main():
    with tempfile.TemporaryDirectory() as folder:
        workspace = repository(folder)
        cold = seconds(workspace, "check", "--no-cache")
        seconds(workspace, "check")
        unchanged = statistics.median(seconds(workspace, "check") for _ in range(3))
        edited = []
        for number in range(5):
            workspace.write(f"tasks/task-{number:05}/instruction.md", f"Do it another way, {number}.")
            time.sleep(0.05)  # or its digest would be too fresh to keep, as a person's edit never is
            edited.append(seconds(workspace, "check", status=1))
    print(f"harbor: check of {TASKS:,} tasks, without the store: {cold:.2f} s")
    print(f"harbor: check of {TASKS:,} tasks, nothing changed: {unchanged:.2f} s")
    print(
        f"harbor: check of {TASKS:,} tasks, one edited: {statistics.median(edited):.2f} s "
        f"(no peer; target under {TARGET:g} s)"
    )


if __name__ == "__main__":
    main()
