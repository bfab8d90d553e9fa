"""In the worker: whether the oracle that was given or declared solves the environment."""

import json
import math
from statistics import fmean
from typing import Any

from anarres_adapters.api.measuring import Check
from anarres_adapters.formats.openenv import actions
from anarres_adapters.formats.openenv.checks import result, unknown
from anarres_adapters.formats.openenv.connection import Rejected
from anarres_adapters.formats.openenv.episodes import holding, policy_for
from anarres_adapters.formats.openenv.examination import ROUNDING, Episode, Examination
from anarres_adapters.formats.openenv.package import SCRIPT_JUDGED
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.worker.failure import of_exception

_ADVICE = ", and nothing says what would solve it; give --reward-threshold"
_SCRIPT = (
    "its oracle is a script, which is meant to run privileged in the package's container, and OpenEnv does "
    "not define how it reaches an episode; give a policy as --oracle, or declare an `injected_state`"
)


def oracle_succeeds(exam: Examination, random: list[Episode], root: str) -> tuple[Check, list[Episode]]:
    declared = exam.package["oracle"]
    if exam.package["script_judged"]:
        return unknown("oracle_succeeds", SCRIPT_JUDGED), []
    try:
        if exam.arguments["oracle"]:
            played = _oracle_episodes(exam, root)
        elif declared is None:
            return unknown("oracle_succeeds", "no --oracle was given, and openenv.yaml declares none"), []
        elif declared["form"] == "script":
            return unknown("oracle_succeeds", _SCRIPT), []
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
    if not exam.connection.server.inside.reset_takes("injected_state"):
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
    elif bounds and bounds[1] < math.inf:
        goal = bounds[1] - exam.package["oracle_tolerance"]
        short = [each for each in played if max([each.total, *each.rewards[-1:]]) < goal - ROUNDING]
        evidence = f"{len(played) - len(short)} of {len(played)} episodes earn the declared {goal:.6g}"
        if not short and any(
            each.total > bounds[1] + ROUNDING and each.rewards[-1] < goal for each in played
        ):
            return unknown("oracle_succeeds", f"its rewards add up to more than the declared range{_ADVICE}")
    else:
        short = [each for each in played if not (each.ended and each.rewards and each.rewards[-1] > 0)]
        evidence = f"{len(played) - len(short)} of {len(played)} episodes end on a positive reward"
        if len(short) == len(played) and mean > fmean(episode.total for episode in random):
            return unknown("oracle_succeeds", f"it beats random actions{_ADVICE}")
    if short:
        return result("oracle_succeeds", "fail", f"the oracle falls short: {evidence}", short[0].recipe())
    return result("oracle_succeeds", "pass", f"the oracle solves it: {evidence}")
