"""A policy's attempt at a task: one trial, of which a failure of infrastructure is never a reward of 0."""

from typing import cast

from anarres_adapters.harbor import logs, policies
from anarres_adapters.harbor.reading import INFRASTRUCTURE, Fault, read
from anarres_adapters.harbor.running import run_trial
from anarres_adapters.harbor.tasks import task_in
from anarres_adapters.measuring import Arguments, Outcome, PolicySpec, Verdict, derived_seed, failed
from anarres_adapters.protocol import Session
from anarres_adapters.redaction import ENDPOINT


def attempt_at(
    session: Session,
    task_id: str,
    usual_signs: list[str],
    policy: PolicySpec,
    arguments: Arguments,
    seed: int,
) -> Outcome:
    session.rely_on(f"env:{ENDPOINT}")  # two servers may give one name to different weights
    agent = policies.agent_of(policy, arguments, seed)
    reading = read(run_trial(session, task_in(session, task_id), agent, arguments), arguments)
    fault = reading.fault
    if not fault and not reading.passed and logs.signs(reading.verifier_log) - set(usual_signs):
        fault = Fault("verifier_broken", logs.telling(reading.verifier_log))
    if fault:
        outcome = failed(f"{fault.reason}: {fault.detail}")
        outcome["cost"] = reading.tokens
        return outcome
    was_capped = any(stage["was_capped"] for stage in reading.stages)
    outcome = {
        "reward": reading.reward,
        "cost": reading.tokens,
        "ending": "truncated" if reading.cut_short else "capped" if was_capped else "terminated",
        "failure": None,
        "start": None,
    }
    return cast(Outcome, {**outcome, "passed": reading.passed, "skipped_steps": reading.skipped_steps})


def group_verdict(session: Session, task_id: str, usual_signs: list[str], arguments: Arguments) -> Verdict:
    """What a group of attempts makes of a sound task."""
    rewards = []
    for sample in range(arguments["group_size"]):
        seed = derived_seed(arguments["seed"], task_id, sample)
        outcome = attempt_at(session, task_id, usual_signs, arguments["policy"], arguments, seed)
        if outcome["failure"]:
            session.spoil()
            return {
                "task_id": task_id,
                "status": "repair",
                "reason": INFRASTRUCTURE,
                "detail": outcome["failure"],
            }
        rewards.append(outcome["reward"])
    detail = f"{arguments['policy']['name']} scored {', '.join(f'{reward:g}' for reward in rewards)}"
    if len(set(rewards)) == 1:
        return {"task_id": task_id, "status": "reserve", "reason": "zero_reward_variance", "detail": detail}
    return {"task_id": task_id, "status": "admitted", "reason": "mixed_valid_group", "detail": detail}
