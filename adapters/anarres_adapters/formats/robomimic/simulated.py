"""The checks that need robosuite. Success and divergence are apart, since a replay may stray and succeed."""

from collections.abc import Sequence
from typing import NamedTuple

from anarres_adapters.api.measuring import Arguments, Check
from anarres_adapters.api.protocol import Session
from anarres_adapters.checks.table import Severity
from anarres_adapters.common.errors import WorkerError
from anarres_adapters.formats.robomimic import checks
from anarres_adapters.formats.robomimic.checks import Problem
from anarres_adapters.formats.robomimic.header import is_robosuite
from anarres_adapters.formats.robomimic.names import listed
from anarres_adapters.formats.robomimic.replay import Replay, Replays, replay_all
from anarres_adapters.formats.robomimic.simulator import recipe_of
from anarres_adapters.formats.robomimic.survey import Survey


class Simulated(NamedTuple):
    results: dict[str, Check]
    problems: Sequence[Problem] = ()
    replays: dict[str, Replay] | None = None
    transient: bool = False


def obstacle(found: Survey) -> str | None:
    """Why no interpreter could restore this dataset's demos."""
    header = found["header"]
    if not header["env_args"]:
        return "the dataset has no `env_args` to build a simulator from"
    if not is_robosuite(header):
        return f"only robosuite is run, and this {header['dialect']} dataset is from another simulator"
    return None if "states" in found["layouts"][0] else "the dataset has no array `states` to start from"


def examine(session: Session, found: Survey, sound: Sequence[str], arguments: Arguments) -> Simulated:
    """`sound` are the demos that may be replayed."""
    why = obstacle(found) or (None if arguments["replays"] else "--replays is 0")
    if why:
        return Simulated(checks.not_run(checks.SIMULATED, why))
    count = min(arguments["replays"], len(sound)) if "actions" in found["layouts"][0] else 0
    names = [sound[place * len(sound) // count] for place in range(count)]
    recipe = recipe_of(found["header"], arguments["import"])
    try:
        played = session.call(
            replay_all, session.source, recipe, names, arguments["jobs"], timeout=arguments["timeout"]
        )
    except WorkerError as error:
        played = {"unbuilt": str(error)}
    results = _unplayed(played) | _version(recipe["version"], played)
    if "unbuilt" in played:
        problems = [
            Problem("simulator_builds", f"`{recipe['env_name']}` does not build: {played['unbuilt']}")
        ]
    else:
        problems = [
            Problem("simulator_builds", text, name) for name, text in played.get("errors", {}).items()
        ]
    if played.get("demos"):
        results["simulator_builds"] = checks.result("simulator_builds", "pass")
        for judged, more in (
            _success(played["demos"], arguments["replay_success"]),
            _divergence(played["demos"]),
            _noops(played["noops"]),
        ):
            results[judged["check_id"]] = judged
            problems += more
    failed = checks.failures(problem for problem in problems if problem.check_id == "simulator_builds")
    # An exception does not tell a faulty dataset from a missing asset or a machine out of memory.
    transient = bool(failed) or played.get("unloadable", False)
    return Simulated(results | failed, problems, played.get("demos"), transient)


def _unplayed(played: Replays) -> dict[str, Check]:
    if "unbuilt" in played or played.get("errors"):
        return checks.not_run(checks.SIMULATED, "the simulator failed", "error")
    if "unavailable" in played:
        results = checks.not_run(checks.SIMULATED, "there is no simulator for it here")
        return results | checks.not_run(["simulator_builds"], played["unavailable"])
    return checks.not_run(checks.SIMULATED, "no sound demo has actions to replay")


def _version(recorded: str | None, played: Replays) -> dict[str, Check]:
    here, check_id = played.get("version"), "simulator_version"
    if here is None:
        return {}
    if recorded is None:
        return {
            check_id: checks.result(check_id, "unknown", f"robosuite is {here}; the dataset records none")
        }
    if recorded == here:
        return {check_id: checks.result(check_id, "pass", f"robosuite is {here}, as recorded")}
    return {
        check_id: checks.result(check_id, "fail", f"robosuite is {here}, and the dataset's is {recorded}")
    }


def _success(replays: dict[str, Replay], least_share: float) -> tuple[Check, list[Problem]]:
    """A demo that the file records as a failure, as generated datasets have, is not expected to succeed."""
    expected = [name for name, r in replays.items() if r["solved_at"] or not r["recorded_failure"]]
    if not expected:
        why = "every replayed demo is recorded as a failure, so none serves as an oracle"
        return checks.result("oracle_succeeds", "unknown", why, severity="warning"), []
    missed = [name for name in expected if not replays[name]["solved_at"]]
    solved = len(expected) - len(missed)
    summary = f"{solved} of {len(expected)} replayed demos succeed"
    if len(expected) < len(replays):
        summary += f", beside {len(replays) - len(expected)} recorded as failures"
    if not missed:
        return checks.result("oracle_succeeds", "pass", summary), []
    severity: Severity = "error" if solved / len(expected) < least_share else "warning"
    problems = [Problem("oracle_succeeds", "its actions do not solve it", name, severity) for name in missed]
    return checks.result(
        "oracle_succeeds", "fail", f"{summary}; not {listed(missed)}", severity=severity
    ), problems


def _divergence(replays: dict[str, Replay]) -> tuple[Check, list[Problem]]:
    strayed = [name for name, replay in replays.items() if replay["diverged_at"]]
    name = max(strayed or replays, key=lambda name: replays[name]["divergence"])
    worst = replays[name]
    if not strayed:
        summary = f"{len(replays)} replays stay within {worst['divergence']:.2g} of the recorded states"
        return checks.result("replay_follows", "pass", summary), []
    cause = (
        "another MuJoCo can cause that" if worst["has_model"] else "it has no model XML, which can cause that"
    )
    summary = (
        f"{len(strayed)} of {len(replays)} replays leave the recorded states; {name} most, from step "
        f"{worst['diverged_at']} and by up to {worst['divergence']:.2g}; {cause}"
    )
    return checks.result("replay_follows", "fail", summary), []


def _noops(noops: dict[str, int | None]) -> tuple[Check, list[Problem]]:
    problems = [
        Problem("noop_fails", f"doing nothing solves it at step {step}", name)
        for name, step in noops.items()
        if step
    ]
    if not noops:
        return checks.RULES.unknown("noop_fails", "the simulator failed", "error"), []
    passed = checks.result("noop_fails", "pass", f"doing nothing solves none of {len(noops)} first states")
    return checks.failures(problems).get("noop_fails", passed), problems
