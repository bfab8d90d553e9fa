"""Reading one trial: its reward, or why it has none. Harbor calls more trials valid than we do."""

import re
from typing import NamedTuple

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.formats.harbor import logs
from anarres_adapters.formats.harbor.arguments import BUBBLEWRAP
from anarres_adapters.formats.harbor.facts import Facts, Stage
from anarres_adapters.policies.openai import total

INFRASTRUCTURE = "infrastructure_invalid"
_COMPOSE_BUILD = re.compile(
    r"compose command failed .*? build\. Return code: \d+\. Stdout: (.*)\. Stderr: ", re.S
)
_REASONS = {
    "Unreproducible": "sandbox_refused",
    "InvalidTask": "invalid_task",
    "BuildError": "build_failed",
    "RewardFileNotFoundError": "no_reward",
    "RewardFileEmptyError": "unreadable_reward",
    "VerifierOutputParseError": "unreadable_reward",
    "ValidationError": "unreadable_reward",
    "VerifierTimeoutError": "verifier_timeout",
}
# The agent's own doing, after which the verifier's word stands. Harbor adds every exception it does not know.
_CUT_SHORT = (
    "AgentTimeoutError",
    "AgentSafetyRefusalError",
    "ContentPolicyViolationError",
    "ContextLengthExceededError",
    "ContextWindowExceededError",
    "NonZeroAgentExitCodeError",
    "OutputLengthExceededError",
    "OutputTokenExceededError",
)


class Fault(NamedTuple):
    reason: str
    detail: str


class Reading(NamedTuple):
    reward: float | None
    """None beside a fault."""
    fault: Fault | None
    passed: bool
    stages: list[Stage]
    """The steps that were begun, or the one stage of a task without steps."""
    skipped_steps: int

    @property
    def verifier_log(self) -> str:
        return "\n".join(stage["verifier_log"] for stage in self.stages)

    @property
    def solution_log(self) -> str:
        return "\n".join(stage["solution_log"] for stage in self.stages)

    @property
    def cut_short(self) -> str | None:
        return next((stage["error"] for stage in self.stages if stage["error"] in _CUT_SHORT), None)

    @property
    def tokens(self) -> int | None:
        """Unknown if any step's count is, where Harbor would add up the others."""
        return total([stage["tokens"] for stage in self.stages if stage["agent_ran"]])


def read(facts: Facts, arguments: Arguments) -> Reading:
    stages = facts["steps"] or [facts["whole"]]
    is_blocked = _is_blocked(facts["steps"], arguments)
    judged = [*facts["steps"][: -1 if is_blocked else None], facts["whole"]]
    fault = next(filter(None, (_fault(stage, arguments) for stage in judged)), None)
    rewards = facts["whole"]["rewards"]
    if is_blocked and rewards is None:  # the strategy `final` took the step that never began
        rewards = facts["steps"][-2]["rewards"]
    reward = None if fault else reward_in(rewards, arguments)
    if fault is None and reward is None and rewards:
        keys = ", ".join(f"`{key}`" for key in sorted(rewards)[:8])
        fault = Fault("ambiguous_reward", f"the verifier writes {keys}. Choose one with --reward-key.")
    elif fault is None and (reward is None or not (facts["is_valid"] or is_blocked)):
        reward, fault = None, Fault("unreadable_reward", "the verifier's reward.json holds no reward.")
    skipped = facts["skipped_steps"] + is_blocked
    passed = reward is not None and reward >= arguments["pass_reward"] and not skipped
    return Reading(reward, fault, passed, stages, skipped)


def with_timeout_failed(facts: Facts, reward: float, arguments: Arguments) -> Reading:
    """The trial as if the verifier that timed out, which ends a trial, had given `reward`."""
    earlier = [reward_in(step["rewards"], arguments) or 0.0 for step in facts["steps"][:-1]]
    rewards = [*earlier, reward] if facts["averages_steps"] else [reward]
    stages = facts["steps"] or [facts["whole"]]
    return Reading(sum(rewards) / len(rewards), None, False, stages, facts["skipped_steps"])


def reward_in(rewards: dict[str, float] | None, arguments: Arguments) -> float | None:
    """The one asked for, or the only one: among several, a mistyped key must not choose another."""
    rewards = rewards or {}
    for key in (arguments["reward_key"], *(rewards if len(rewards) == 1 else ())):
        if key in rewards:
            return float(rewards[key])
    return None


def _is_blocked(steps: list[Stage], arguments: Arguments) -> bool:
    """Whether the last step could not be set up because the agent had failed the one before."""
    if (
        len(steps) < 2
        or steps[-1]["agent_ran"]
        or steps[-1]["error"] not in ("HealthcheckError", "RuntimeError")
    ):
        return False
    before = reward_in(steps[-2]["rewards"], arguments)
    return before is not None and before < arguments["pass_reward"]


def _fault(stage: Stage, arguments: Arguments) -> Fault | None:
    error, step = stage["error"], f"step `{stage['name']}`: " if stage["name"] else ""
    if error == "AgentTimeoutError" and stage["awaited_model"]:
        return Fault(
            INFRASTRUCTURE, f"{step}the agent's time ran out while it waited for the model's endpoint"
        )
    if error == "NonZeroAgentExitCodeError" and not stage["tokens"]:
        # Harbor knows only some of the words in which agents report a dead endpoint.
        said = logs.telling(stage["message"])
        return Fault(INFRASTRUCTURE, f"{step}the agent failed with no sign that its model answered: {said}")
    if error in _CUT_SHORT and stage["verifier_timed_out"]:
        return Fault("verifier_timeout", f"{step}the verifier timed out")
    if error == "RewardFileNotFoundError" and not stage["verifier_started"]:
        # Harbor ignores the exit status of the command that should have started it.
        return Fault(
            INFRASTRUCTURE, f"{step}the verifier never started: the container or the engine had stopped"
        )
    if error is None or error in _CUT_SHORT:
        # Harbor counts a step's `{}` as 0 in the mean of the steps.
        is_empty = step and not stage["rewards"]
        return Fault("unreadable_reward", f"{step}the verifier left no reward") if is_empty else None
    reason = _REASONS.get(error, INFRASTRUCTURE)
    if reason == "sandbox_refused":
        return Fault(reason, f"{step}bubblewrap cannot reproduce {stage['message']}")
    message = stage["message"]
    if error == "RuntimeError" and (build := _COMPOSE_BUILD.search(message)):
        message = build[1]
        reason = INFRASTRUCTURE if logs.ENGINE_FAILED.search(message) else "build_failed"
    printed = f"{stage['verifier_log']}\n{message}"
    if logs.NO_DOWNLOAD.search(printed):
        return offline(arguments, printed)
    said = f"{logs.telling(message)}\n{logs.telling(stage['verifier_log'])}".strip()
    return Fault(reason, f"{step}{error}: {said}" if reason == INFRASTRUCTURE else step + said)


def offline(arguments: Arguments, log: str) -> Fault:
    if arguments["sandbox"] == BUBBLEWRAP:
        return Fault("sandbox_refused", f"bubblewrap cannot reproduce a download:\n{logs.telling(log)}")
    return Fault("download_failed", logs.telling(log))
