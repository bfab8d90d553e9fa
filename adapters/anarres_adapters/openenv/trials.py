"""In the worker: the checks that need episodes of their own: seeds, the empty action, the oracle, endings."""

import inspect
import json
import os
from statistics import fmean
from typing import Any

from anarres_adapters.measuring import Arguments, Check
from anarres_adapters.openenv import actions
from anarres_adapters.openenv.checks import result, unknown
from anarres_adapters.openenv.connection import Connection, Rejected
from anarres_adapters.openenv.contract import contract_of
from anarres_adapters.openenv.episodes import Random, holding, policy_for
from anarres_adapters.openenv.examination import Episode, Examination
from anarres_adapters.openenv.package import Package
from anarres_adapters.openenv.server import serving
from anarres_adapters.policies.policy import Scripted
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.worker.failure import of_exception

_REPLAYED_STEPS, _TOOL_STEPS = 200, 8
_OTHER_SEEDS = 8
_ROUNDING = 1e-9


def examine(package: Package, arguments: Arguments) -> None:
    """The global generators are not seeded here, so that a package which leans on them is found out."""
    root = os.getcwd()
    with serving(package) as server, Connection(server) as connection:
        exam = Examination(package, connection, contract_of(server), arguments)
        exam.report(result("starts", "pass"))
        random = [exam.play(seed, "random actions", Random(server, exam.contract)) for seed in exam.seeds]
        repeats = _seeds_repeat(exam, random)
        exam.report(repeats)
        is_steady = repeats["status"] == "pass"
        exam.report(
            _seeds_matter(exam, random) if is_steady else unknown("seeds_matter", "seeds do not repeat")
        )
        empty, idle = _noop_fails(exam)
        exam.report(empty)
        verdict, solved = _oracle_succeeds(exam, random, root)
        exam.report(verdict)
        exam.report(_episodes_end(exam, [*random, *idle, *solved]))
        exam.conclude()


def _replay(exam: Examination, episode: Episode, seed: int) -> Episode:
    script = episode.actions[:_REPLAYED_STEPS]
    return exam.play(seed, episode.label, Scripted(lambda _: iter(script).__next__), len(script))


def _parting(one: Episode, other: Episode, ignored: tuple[str, ...] = ()) -> tuple[int, str] | None:
    """The first step and signal in which two episodes differ."""
    for step, (ours, theirs) in enumerate(zip(one.rows, other.rows, strict=False)):
        for signal in sorted((ours.keys() | theirs.keys()) - set(ignored)):
            if ours.get(signal) != theirs.get(signal):
                return step, signal
    return None


def _takes(exam: Examination, parameter: str) -> bool:
    """Whether the server hands this argument to `reset`. True where that cannot be seen."""
    environment = exam.connection.server.inside.environment
    if environment is None:
        return True
    is_async = not environment.reset_async.__module__.startswith("openenv.")
    parameters = inspect.signature(environment.reset_async if is_async else environment.reset).parameters
    return parameter in parameters or any(each.kind is each.VAR_KEYWORD for each in parameters.values())


def _seeds_repeat(exam: Examination, played: list[Episode]) -> Check:
    """Again on the used instance, then on a fresh one."""
    ignored = ("reward",) if exam.package["llm_judged"] else ()
    for index, episode in enumerate([*reversed(played), played[-1]]):
        if index == len(played):
            exam.connection.close()
        if parting := _parting(episode, _replay(exam, episode, episode.seed), ignored):
            cause = (
                "Draw only from a generator that `reset` seeds, and let nothing survive `reset`"
                if _takes(exam, "seed")
                else "Its `reset` takes no `seed`, so the server drops it. Add that parameter, and use it"
            )
            summary = f"two runs differ in `{parting[1]}` at {episode.place(parting[0])}. {cause}"
            return result(
                "seeds_repeat", "fail", summary, f"{episode.recipe(parting[0])}\nThen send it again."
            )
    if not any(episode.rewards for episode in played):
        return unknown("seeds_repeat", "no random action led to a step")
    return result("seeds_repeat", "pass")


def _seeds_matter(exam: Examination, played: list[Episode]) -> Check:
    longest = max(played, key=lambda episode: len(episode.rewards))
    others = range(longest.seed + 1, longest.seed + _OTHER_SEEDS)
    if any(_parting(longest, _replay(exam, longest, seed)) for seed in others):
        return result("seeds_matter", "pass")
    cause = "" if _takes(exam, "seed") else " (its `reset` takes no `seed`)"
    summary = f"{_OTHER_SEEDS} seeds give one and the same episode{cause}, so all tasks are one task"
    return result("seeds_matter", "fail", summary, f"{longest.recipe(0)}\nThen send it with another seed.")


def _noop_fails(exam: Examination) -> tuple[Check, list[Episode]]:
    threshold, idle = exam.arguments["reward_threshold"], []
    least = max(0.0, (exam.package["reward_range"] or [0.0])[0])
    limit = min(_TOOL_STEPS, exam.arguments["max_steps"]) if exam.contract.tools else None
    for action in actions.empty_actions(exam.contract):
        tried: list[Episode] = []
        for seed in exam.seeds:
            tried.append(exam.play(seed, "the empty action", holding(action), limit))
            if not tried[-1].ended:
                limit = min(limit or _REPLAYED_STEPS, exam.arguments["max_steps"])
        idle += tried[:1] if not exam.contract.tools else []
        earning = [
            each
            for each in tried
            if (
                each.total > least * len(each.rewards) + _ROUNDING
                if threshold is None
                else each.total >= threshold
            )
        ]
        # A number or a choice is an answer too, and one seed's may happen to be it.
        if len(earning) > (0 if actions.says_nothing(action) else len(tried) * 3 // 4):
            summary = (
                f"{json.dumps(action):.200} earns {earning[0].total:.6g} with seed {earning[0].seed}, and "
                f"something in {len(earning)} of {len(tried)} episodes"
            )
            advice = ". If some reward is meant to come free, give --reward-threshold" * (threshold is None)
            return result("noop_fails", "fail", summary + advice, earning[0].recipe()), idle
    if not any(each.rewards for each in exam.played if each.label == "the empty action"):
        return unknown("noop_fails", "the server does not take the empty action"), idle
    return result("noop_fails", "pass"), idle


def _oracle_succeeds(exam: Examination, random: list[Episode], root: str) -> tuple[Check, list[Episode]]:
    declared = exam.package["oracle"]
    try:
        if exam.arguments["oracle"]:
            played = _oracle_episodes(exam, root)
        elif declared is None:
            return unknown("oracle_succeeds", "no --oracle was given, and openenv.yaml declares none"), []
        elif declared["form"] == "script":
            return unknown("oracle_succeeds", "its oracle is a script for a sandbox; give --oracle"), []
        else:
            played = [_injected(exam, declared["location"])]
    except Exception as error:
        exam.connection.server.require_running()
        return result("oracle_succeeds", "fail", f"the oracle failed: {of_exception(error)}"), []
    return _judged(exam, played, random), played


def _oracle_episodes(exam: Examination, root: str) -> list[Episode]:
    arguments, played = exam.arguments, []
    oracle = policy_for(arguments["oracle"], exam.connection.server, exam.contract, arguments, root)
    for seed in range(arguments["seed"], arguments["seed"] + arguments["oracle_episodes"]):
        seed_globals(seed)
        played.append(exam.play(seed, "the oracle", oracle))
    return played


def _injected(exam: Examination, location: str) -> Episode:
    """The declared state goes to `reset`. Unless that ends the episode, one empty action follows."""
    with open(location, encoding="utf-8-sig") as file:
        state: Any = json.load(file)
    idle = holding(actions.empty_actions(exam.contract)[0])
    episode = exam.play(exam.seeds[0], f"the state in {location}", idle, 1, injected_state=state)
    if not _takes(exam, "injected_state"):
        episode.stopped = Rejected("its `reset` takes no `injected_state`, so the server drops it")
    return episode


def _judged(exam: Examination, played: list[Episode], random: list[Episode]) -> Check:
    if stopped := next((episode for episode in played if episode.stopped), None):
        summary = f"the oracle failed at {stopped.place()}: {stopped.stopped}"
        return result("oracle_succeeds", "fail", summary, stopped.recipe())
    threshold, bounds = exam.arguments["reward_threshold"], exam.package["reward_range"]
    mean = fmean(episode.total for episode in played)
    if threshold is not None:
        short = [] if mean >= threshold else sorted(played, key=lambda episode: episode.total)
        evidence = f"its mean return is {mean:.6g} and the threshold is {threshold:.6g}"
    elif bounds and bounds[1] < float("inf"):
        goal = bounds[1] - exam.package["oracle_tolerance"]
        short = [each for each in played if max([each.total, *each.rewards[-1:]]) < goal - _ROUNDING]
        evidence = f"{len(played) - len(short)} of {len(played)} episodes earn the declared {goal:.6g}"
    else:
        short = [each for each in played if not (each.ended and each.rewards and each.rewards[-1] > 0)]
        evidence = f"{len(played) - len(short)} of {len(played)} episodes end on a positive reward"
        if len(short) == len(played) and mean > fmean(episode.total for episode in random):
            why = "it beats random actions, and nothing says what would solve it; give --reward-threshold"
            return unknown("oracle_succeeds", why)
    if short:
        return result("oracle_succeeds", "fail", f"the oracle falls short: {evidence}", short[0].recipe())
    return result("oracle_succeeds", "pass", f"the oracle solves it: {evidence}")


def _episodes_end(exam: Examination, played: list[Episode]) -> Check:
    limit = exam.arguments["max_steps"]
    endless = [each for each in played if not each.ended and len(each.actions) >= limit and not each.stopped]
    some_end = any(episode.ended for episode in played)
    if not endless:
        return (
            result("episodes_end", "pass")
            if some_end
            else unknown("episodes_end", "no episode ran its course")
        )
    first = endless[0]
    which = (
        f"the episode with seed {first.seed} and {first.label} goes on after"
        if some_end
        else "no episode ends within"
    )
    return result(
        "episodes_end",
        "fail",
        f"{which} {limit:,} steps. Set `done` at a step limit, or raise --max-steps",
        first.recipe(),
        # By custom it is the caller who ends a tool environment's episode.
        "warning" if some_end or exam.contract.tools else "error",
    )
