"""A policy's attempt at a task: one trial, of which a failure of infrastructure is never a reward of 0."""

from typing import cast

from anarres_adapters.api.measuring import Arguments, Outcome, Verdict, derived_seed, failed
from anarres_adapters.api.options import PolicySpec
from anarres_adapters.api.protocol import Session
from anarres_adapters.formats.harbor import logs, policies
from anarres_adapters.formats.harbor.examination import Usual
from anarres_adapters.formats.harbor.reading import INFRASTRUCTURE, Fault, read, with_timeout_failed
from anarres_adapters.formats.harbor.running import ORACLE, run_trial
from anarres_adapters.formats.harbor.tasks import task_in
from anarres_adapters.worker.secrets.redaction import ENDPOINT


def attempt_at(
    session: Session, task_id: str, usual: Usual, policy: PolicySpec, arguments: Arguments, seed: int
) -> Outcome:
    session.rely_on(f"env:{ENDPOINT}")  # two servers may give one name to different weights
    task = task_in(session, task_id)
    facts = run_trial(session, task, policies.agent_of(policy, arguments, seed), arguments)
    reading = read(facts, arguments)
    timed_out = reading.fault is not None and reading.fault.reason == "verifier_timeout"
    # The oracle runs again, since the machine or the network may have slowed since it qualified the task.
    if timed_out and not read(run_trial(session, task, ORACLE, arguments), arguments).fault:
        reading = with_timeout_failed(facts, usual["failing_reward"], arguments)
    fault = reading.fault
    if (
        not fault
        and not reading.passed
        and logs.verifiers_own_signs(reading.verifier_log) - set(usual["usual_signs"])
    ):
        fault = Fault("verifier_broken", logs.telling(reading.verifier_log))
    if fault:
        outcome = failed(f"{fault.reason}: {fault.detail}")
        outcome["cost"] = reading.tokens
        return outcome
    endings = (stage["ending"] for stage in reading.stages if stage["ending"])
    outcome = {
        "reward": reading.reward,
        "cost": reading.tokens,
        "ending": next(endings, "truncated" if reading.cut_short or timed_out else "terminated"),
        "failure": None,
        "start": None,
    }
    own = {
        "passed": reading.passed,
        "skipped_steps": reading.skipped_steps,
        "verifier_timed_out": timed_out,
        "server_sampling": reading.stages[0]["server_sampling"],
    }
    return cast(Outcome, {**outcome, **own})


def group_verdict(session: Session, task_id: str, usual: Usual, arguments: Arguments) -> Verdict:
    """What a group of attempts makes of a sound task."""
    rewards, cut_off = [], 0
    for sample in range(arguments["group_size"]):
        seed = derived_seed(arguments["seed"], task_id, sample)
        outcome = attempt_at(session, task_id, usual, arguments["policy"], arguments, seed)
        if outcome["failure"]:
            session.spoil()
            return {
                "task_id": task_id,
                "status": "not_tried",
                "reason": INFRASTRUCTURE,
                "detail": outcome["failure"],
            }
        rewards.append(outcome["reward"])
        cut_off += outcome["ending"] == "cut_off"
    detail = f"{arguments['policy']['name']} scored {', '.join(f'{reward:g}' for reward in rewards)}"
    if cut_off:
        detail += f"; --max-tokens cut off {cut_off} of these attempts"
    if len(set(rewards)) == 1:
        return {"task_id": task_id, "status": "reserve", "reason": "zero_reward_variance", "detail": detail}
    return {"task_id": task_id, "status": "admitted", "reason": "mixed_valid_group", "detail": detail}
