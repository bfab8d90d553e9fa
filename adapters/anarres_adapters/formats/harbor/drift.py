"""Drift in the lock entry of a Harbor task."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from anarres_adapters.api.drift import Change, DriftRules, KeyRule, Rule
from anarres_adapters.drift.values import UNKNOWN, arrow, differing_keys, listed, show, value_changed

NAME = Rule("task-name", "breaking", "a task's package name, by which datasets list it, changed or is gone")
STEPS = Rule("task-steps", "behavior", "a step was added, removed, renamed or moved")
INSTRUCTION = Rule("task-instruction", "behavior", "`instruction.md` or `trajectory.json` changed")
VERIFIER = Rule("task-verifier", "behavior", "a file in `tests/` changed, or how rewards are worked out")
IMAGE = Rule("task-image", "behavior", "a file in `environment/`, `docker_image` or `os` changed")
SETUP = Rule(
    "task-setup",
    "behavior",
    "variables, the working directory or its files, the agent's user, MCP servers or a healthcheck changed",
)
TIMEOUTS = Rule("task-timeouts", "behavior", "a timeout changed")
RESOURCES = Rule("task-resources", "behavior", "processors, memory, storage or accelerators changed")
NETWORK = Rule("task-network", "behavior", "a network mode or the allowed hosts changed")
SOLUTION = Rule("task-solution", "compatible", "the solution changed, which no policy sees")
DESCRIPTION = Rule("task-description", "compatible", "`[metadata]` or the rest of `[task]` changed")


def _name(old: Any, new: Any) -> Iterator[Change]:
    yield (DESCRIPTION if old is None else NAME).change("name", arrow(old, new))


def _digest(rule: Rule, part: str, old: Any, new: Any) -> Iterator[Change]:
    yield rule.says(f"{part} {'added' if old is None else 'removed' if new is None else 'changed'}", part)


def _values(rule: Rule, part: str, old: Any, new: Any) -> Iterator[Change]:
    moves = [
        f"`{key}` " + " → ".join(show(side[key]) if key in side else "default" for side in (old, new))
        for key in differing_keys(old, new)
    ]
    yield rule.change(part, listed(moves, str))


_BY_KEY: dict[str, KeyRule] = {
    "name": _name,
    "steps": value_changed(STEPS, "steps"),
    "instruction": partial(_digest, INSTRUCTION, "instruction"),
    "verifier": partial(_digest, VERIFIER, "verifier"),
    "image": partial(_digest, IMAGE, "image"),
    "setup": partial(_digest, SETUP, "setup"),
    "solution": partial(_digest, SOLUTION, "solution"),
    "description": partial(_digest, DESCRIPTION, "description"),
    "unknown": partial(_digest, UNKNOWN, "keys of task.toml that Harbor 0.26 does not know were"),
    "timeouts": partial(_values, TIMEOUTS, "timeouts"),
    "resources": partial(_values, RESOURCES, "resources"),
    "network": partial(_values, NETWORK, "network"),
}

DRIFT = DriftRules(_BY_KEY, optional_interface={"name", "steps"})
