"""Trying one task with Harbor's `oracle` and `nop`, several times over, and saying what is wrong with it."""

import contextlib
from collections.abc import Iterator
from typing import TypedDict

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.protocol import Session
from anarres_adapters.formats.harbor import logs
from anarres_adapters.formats.harbor.arguments import BUBBLEWRAP
from anarres_adapters.formats.harbor.reading import (
    INFRASTRUCTURE,
    Fault,
    Reading,
    offline,
    read,
    reward_in,
)
from anarres_adapters.formats.harbor.rootfs import is_base_image
from anarres_adapters.formats.harbor.running import NOP, ORACLE, run_trial
from anarres_adapters.formats.harbor.tasks import Task

_TRANSIENT = (INFRASTRUCTURE, "download_failed", "verifier_timeout", "build_failed")
_FINAL = (*_TRANSIENT, "sandbox_refused", "invalid_task")
_NOT_STORED = (*_TRANSIENT, "no_reward")
"""Faults that a busy machine, a bad network or a container that dies may cause."""


class Usual(TypedDict):
    """What attempts at a task are read against."""

    usual_signs: list[str]
    """Those of `logs.signs` that this task's verifier shows even when nothing is amiss."""
    failing_reward: float
    """For an attempt that makes the verifier time out: 0, or less if doing nothing gets less."""


class Examined(Usual):
    digest: str
    faults: list[Fault]
    oracle_passed: bool
    noop_passed: bool


def examine(session: Session, task: Task, arguments: Arguments) -> Examined:
    oracle: list[Reading] = []
    nop: list[Reading] = []
    for agent, readings in [(ORACLE, oracle), (NOP, nop)] * arguments["repeats"]:
        reading = read(run_trial(session, task, agent, arguments), arguments)
        if agent is ORACLE:
            reading = _unless_rootfs_lacks(_unless_tools_failed(reading, arguments), task, arguments)
        readings.append(reading)
        if (readings[-1].fault and readings[-1].fault.reason in _FINAL) or _disagree(readings):
            break
    faults = list(dict.fromkeys([*_errors(oracle, nop, arguments), *_warnings(oracle, nop, arguments)]))
    if any(each.fault and each.fault.reason in _NOT_STORED for each in (*oracle, *nop)):
        session.spoil()
    return {
        "digest": task.digest,
        "faults": faults,
        "oracle_passed": all(reading.passed for reading in oracle),
        "noop_passed": any(reading.passed for reading in nop),
        "failing_reward": min([0.0, *(reading.reward or 0.0 for reading in nop)]),
        "usual_signs": sorted(set().union(*(logs.signs(each.verifier_log) for each in (*oracle, *nop)))),
    }


def _unless_tools_failed(oracle: Reading, arguments: Arguments) -> Reading:
    """Harbor reports a valid 0 for a verifier that could not get or find its test runner."""
    if oracle.passed or oracle.fault:
        return oracle
    log = oracle.verifier_log
    for printed in (log, oracle.solution_log):
        if logs.NO_DOWNLOAD.search(printed):
            return oracle._replace(reward=None, fault=offline(arguments, printed))
    if logs.NO_RUNNER.search(log) or logs.NO_PROGRAM.search(log):
        detail = logs.telling(log)
        return oracle._replace(reward=None, fault=Fault("verifier_broken", detail))
    return oracle


def _unless_rootfs_lacks(oracle: Reading, task: Task, arguments: Arguments) -> Reading:
    """A program that the task's own base image may have is a limit of our sandbox, not the task's fault."""
    if oracle.passed or arguments["sandbox"] != BUBBLEWRAP or is_base_image(arguments["rootfs"], task):
        return oracle
    for log in (oracle.solution_log, oracle.verifier_log, oracle.fault.detail if oracle.fault else ""):
        if logs.NOT_INSTALLED.search(log) or logs.NO_RUNNER.search(log):
            detail = f"if the base image has this program, add it to --rootfs:\n{logs.telling(log)}"
            return oracle._replace(reward=None, fault=Fault("sandbox_refused", detail))
    return oracle


def _disagree(readings: list[Reading]) -> bool:
    return len({(reading.passed, reading.fault is None) for reading in readings}) > 1


def _errors(oracle: list[Reading], nop: list[Reading], arguments: Arguments) -> Iterator[Fault]:
    trials = {"oracle": oracle, "nop": nop}
    for agent, readings in trials.items():
        if readings and (fault := readings[-1].fault) and fault.reason in _FINAL:
            yield fault if agent == "oracle" else fault._replace(detail=f"with nop: {fault.detail}")
            return
    for agent, readings in trials.items():
        if _disagree(readings):
            odd = next(
                reading for reading in readings if reading.fault or reading.passed != (agent == "oracle")
            )
            shown = odd.fault.detail if odd.fault else logs.telling(odd.verifier_log)
            yield Fault("flaky_verifier", f"{agent} scored {_scores(readings)}\n{shown}".strip())
            return
    for agent, readings in trials.items():
        if fault := readings[0].fault:
            yield fault._replace(detail=f"with {agent}: {fault.detail}")
            return
    if not oracle[0].passed:
        yield _oracle_fault(oracle[0], arguments)
    if nop[0].passed:
        yield Fault(
            "noop_accepted", f"nop scored {_scores(nop[:1])}\n{logs.telling(nop[0].verifier_log)}".strip()
        )


def _oracle_fault(oracle: Reading, arguments: Arguments) -> Fault:
    scored, log = f"oracle scored {_scores([oracle])}", oracle.verifier_log
    if oracle.skipped_steps:
        scored += f", and {oracle.skipped_steps} of the steps never ran"
    if mishap := _mishap(oracle):
        reason = "solution_timeout" if oracle.cut_short else "solution_crashed"
        return Fault(reason, f"{scored}: {mishap}\n{logs.telling(oracle.solution_log)}".strip())
    for stage in oracle.stages:
        reward = reward_in(stage["rewards"], arguments)
        if stage["name"] and reward is not None and reward < arguments["pass_reward"]:
            scored, log = f"{scored}; step `{stage['name']}` scored {reward:g}", stage["verifier_log"]
            break
    return Fault("oracle_failed", f"{scored}\n{logs.telling(log)}".strip())


def _mishap(oracle: Reading) -> str | None:
    if oracle.cut_short:
        return "the solution ran out of time"
    statuses = [stage["solution_status"] for stage in oracle.stages if stage["solution_status"]]
    return f"the solution exited with status {statuses[0]}" if statuses else None


def _warnings(oracle: list[Reading], nop: list[Reading], arguments: Arguments) -> Iterator[Fault]:
    if not nop or any(reading.fault for reading in (*oracle, *nop)):
        return
    for agent, readings in {"oracle": oracle, "nop": nop}.items():
        rewards = {reading.reward or 0.0 for reading in readings}
        if len(rewards) > 1 and not _disagree(readings):
            yield Fault("reward_varies", f"{agent} scored {_scores(readings)}")
        if min(rewards) < 0 or max(rewards) > 1:
            yield Fault("reward_out_of_range", f"{agent} scored {_scores(readings[:1])}")
        for stage in readings[0].stages:
            with contextlib.suppress(ValueError):
                if float(stage["reward_text"]) != reward_in(stage["rewards"], arguments):
                    yield Fault("two_rewards", "reward.txt and reward.json differ, and Harbor takes the JSON")
    if not nop[0].passed and (nop[0].reward or 0) > 0:
        yield Fault("noop_earns", f"nop scored {_scores(nop[:1])}")
    if oracle[0].passed and (mishap := _mishap(oracle[0])):
        yield Fault("solution_untidy", mishap)
    if oracle[0].passed and logs.signs(nop[0].verifier_log) - logs.signs(oracle[0].verifier_log):
        yield Fault("needs_solution_tools", f"with nop: {logs.telling(nop[0].verifier_log)}")


def _scores(readings: list[Reading]) -> str:
    return ", ".join("nothing" if reading.reward is None else f"{reading.reward:g}" for reading in readings)
