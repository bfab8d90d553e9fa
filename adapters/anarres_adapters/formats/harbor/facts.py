"""What is sent to the worker for one trial, and what comes back."""

from typing import Any, TypedDict

from anarres_adapters.api.measuring import Ending
from anarres_adapters.common.errors import AnarresError


class Unavailable(AnarresError):
    """This machine lacks Harbor or an engine, which is no fault of a task or of the arguments."""


class Agent(TypedDict):
    name: str
    """One of Harbor's, or `MODULE:CLASS`."""
    model: str | None
    options: dict[str, Any]


class Order(TypedDict):
    name: str
    task: str
    scratch: str
    agent: Agent
    agent_timeout: float
    """For a task that sets none."""
    sandbox: str
    sandbox_options: dict[str, Any]
    variables: list[str]
    """The host's variables that the task names, whose values must not come back."""


class Stage(TypedDict):
    """A step, or a whole trial."""

    name: str
    rewards: dict[str, float] | None
    error: str | None
    """The class of the exception that Harbor recorded."""
    message: str
    agent_ran: bool
    tokens: int | None
    awaited_model: bool
    """Whether our agent was waiting for the model when it ended, as it had been for most of its time."""
    ending: Ending | None
    """What stopped our agent, unless its model was done."""
    server_sampling: str | None
    verifier_started: bool
    verifier_timed_out: bool
    verifier_log: str
    reward_text: str
    solution_log: str
    solution_status: str
    """Empty unless the solution exited with another status than 0."""


class Facts(TypedDict):
    is_valid: bool
    """As Harbor sees it."""
    whole: Stage
    steps: list[Stage]
    skipped_steps: int
    averages_steps: bool
    """Whether the reward is the mean over the steps, and not the last one's."""
    modules: list[str]
    """The files of the project's own agent or environment."""


def unfinished(error: str, message: str, agent_ran: bool = False) -> Facts:
    """A trial that left no result."""
    whole: Stage = {
        "name": "",
        "rewards": None,
        "error": error,
        "message": message,
        "agent_ran": agent_ran,
        "tokens": None,
        "awaited_model": False,
        "ending": None,
        "server_sampling": None,
        "verifier_started": False,
        "verifier_timed_out": False,
        "verifier_log": "",
        "reward_text": "",
        "solution_log": "",
        "solution_status": "",
    }
    return {
        "is_valid": False,
        "whole": whole,
        "steps": [],
        "skipped_steps": 0,
        "averages_steps": False,
        "modules": [],
    }
