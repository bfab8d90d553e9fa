"""Small Harbor tasks, each the sound one with some files replaced."""

SETTINGS = """\
schema_version = "1.4"

[agent]
timeout_sec = 60

[verifier]
timeout_sec = 60

[environment]
cpus = 1
memory_mb = 2048
"""
DOCKERFILE = "FROM debian:bookworm-slim\nWORKDIR /app\n"
SOLVED = "grep -qsx hello /app/greeting"
REWARD = "/logs/verifier/reward.txt"
JSON_REWARD = "/logs/verifier/reward.json"


def script(*lines):
    return "\n".join(["#!/bin/bash", *lines, ""])


def graded(*first, passing=f"echo 1 > {REWARD}", failing=f"echo 0 > {REWARD}"):
    """A verifier that runs `first`, then one command or the other."""
    return script(*first, f"if {SOLVED}; then {passing}; else {failing}; fi")


def task_files(
    settings=SETTINGS,
    dockerfile=DOCKERFILE,
    test=None,
    solve=None,
    instruction="Write hello to /app/greeting.\n",
    more=None,
):
    """`more` adds files by name, or with None takes them away."""
    files = {
        "task.toml": settings,
        "instruction.md": instruction,
        "environment/Dockerfile": dockerfile,
        "tests/test.sh": test or graded(),
        "solution/solve.sh": solve or script("echo hello > /app/greeting"),
    }
    return {name: text for name, text in (files | (more or {})).items() if text is not None}


def write_task(workspace, name, **changes):
    for file, text in task_files(**changes).items():
        path = workspace / "tasks" / name / file
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())


def init(workspace, folder="tasks"):
    workspace.anarres("init", folder, "--adapter", "harbor", "--license", "MIT")


def adopt(workspace):
    init(workspace)
    workspace.anarres("accept")
    workspace.commit()
