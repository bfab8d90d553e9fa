"""In the worker: the checks that need episodes of their own: seeds, the empty action and endings."""

import json
import os

from anarres_adapters.api.measuring import Arguments, Check
from anarres_adapters.envelope.names import DEFAULT
from anarres_adapters.formats.openenv import actions
from anarres_adapters.formats.openenv.checks import result, unknown
from anarres_adapters.formats.openenv.connection import Connection
from anarres_adapters.formats.openenv.contract import contract_of
from anarres_adapters.formats.openenv.episodes import Random, holding
from anarres_adapters.formats.openenv.examination import ROUNDING, Episode, Examination
from anarres_adapters.formats.openenv.oracle import oracle_succeeds
from anarres_adapters.formats.openenv.package import SCRIPT_JUDGED, Package
from anarres_adapters.formats.openenv.server import serving
from anarres_adapters.policies.policy import Policy, Scripted
from anarres_adapters.worker.isolation import reporting_kind

_REPLAYED_STEPS, _SHORT, _TOOL_STEPS = 200, 64, 8
_MAX_STEPS, _MAX_TOOL_STEPS = 2000, 500
_OTHER_SEEDS = 8


def examine(package: Package, arguments: Arguments) -> None:
    """The global generators are not seeded here, so that a package which leans on them is found out."""
    root = os.getcwd()
    with reporting_kind(DEFAULT), serving(package) as server, Connection(server) as connection:
        contract = contract_of(server)
        max_steps = arguments["max_steps"] or (_MAX_TOOL_STEPS if contract.tools else _MAX_STEPS)
        exam = Examination(package, connection, contract, arguments | {"max_steps": max_steps})
        exam.report(result("starts", "pass"))
        random = _play_seeds(exam, "random actions", Random(server, exam.contract))
        repeats = _seeds_repeat(exam, random)
        exam.report(repeats)
        is_steady = repeats["status"] == "pass"
        exam.report(
            _seeds_matter(exam, random) if is_steady else unknown("seeds_matter", "seeds do not repeat")
        )
        empty, idle = _noop_fails(exam)
        is_ungraded = package["script_judged"] and empty["status"] == "pass"
        exam.report(unknown("noop_fails", SCRIPT_JUDGED) if is_ungraded else empty)
        verdict, solved = oracle_succeeds(exam, random, root)
        exam.report(verdict)
        exam.report(_episodes_end(exam, [*random, *idle, *solved]))
        exam.conclude()


def _play_seeds(exam: Examination, label: str, policy: Policy, limit: int | None = None) -> list[Episode]:
    """Once two episodes have not ended, the others are not waited for."""
    played: list[Episode] = []
    for seed in exam.seeds:
        if len(played) == 2 and not any(episode.ended for episode in played):
            limit = min(limit or _SHORT, exam.arguments["max_steps"])
        played.append(exam.play(seed, label, policy, limit))
    return played


def _replay(exam: Examination, episode: Episode, seed: int, limit: int = _REPLAYED_STEPS) -> Episode:
    script = episode.actions[:limit]
    return exam.play(seed, episode.label, Scripted(lambda _: iter(script).__next__), len(script))


def _parting(one: Episode, other: Episode, ignored: tuple[str, ...] = ()) -> tuple[int, str] | None:
    """The first step and signal in which two episodes differ."""
    for step, (ours, theirs) in enumerate(zip(one.rows, other.rows, strict=False)):
        for signal in sorted((ours.keys() | theirs.keys()) - set(ignored)):
            if ours.get(signal) != theirs.get(signal):
                return step, signal
    return None


def _seeds_repeat(exam: Examination, played: list[Episode]) -> Check:
    """Again on the used instance, then on a fresh one."""
    ignored = ("reward",) if exam.package["llm_judged"] else ()
    for index, episode in enumerate([*reversed(played), played[-1]]):
        if index == len(played):
            exam.connection.close()
        if parting := _parting(episode, _replay(exam, episode, episode.seed), ignored):
            cause = (
                "Draw only from a generator that `reset` seeds, and let nothing survive `reset`"
                if exam.connection.server.inside.reset_takes("seed")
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
    if any(_parting(longest, _replay(exam, longest, seed, _SHORT)) for seed in others):
        return result("seeds_matter", "pass")
    cause = "" if exam.connection.server.inside.reset_takes("seed") else " (its `reset` takes no `seed`)"
    summary = f"{_OTHER_SEEDS} seeds give one and the same episode{cause}, so all tasks are one task"
    return result("seeds_matter", "fail", summary, f"{longest.recipe(0)}\nThen send it with another seed.")


def _earns(exam: Examination, episode: Episode) -> bool:
    threshold: float | None = exam.arguments["reward_threshold"]
    if threshold is not None:
        return episode.total >= threshold
    least = max(0.0, (exam.package["reward_range"] or [0.0])[0])
    return episode.total > least * len(episode.rewards) + ROUNDING


def _noop_fails(exam: Examination) -> tuple[Check, list[Episode]]:
    threshold, idle = exam.arguments["reward_threshold"], []
    limit = min(_TOOL_STEPS, exam.arguments["max_steps"]) if exam.contract.tools else None
    for action in actions.empty_actions(exam.contract):
        tried = _play_seeds(exam, "the empty action", holding(action), limit)
        idle += tried[:1] if not exam.contract.tools else []
        earning = [episode for episode in tried if _earns(exam, episode)]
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
