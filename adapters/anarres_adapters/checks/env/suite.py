"""In the worker: every check of every variant, each variant in a process of its own."""

import sys
import warnings
from contextlib import suppress
from typing import Any

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.protocol import Source
from anarres_adapters.checks.env import conformance
from anarres_adapters.checks.env.repeating import check_repeating
from anarres_adapters.checks.env.rules import result, unknown
from anarres_adapters.checks.env.runner import HELD_STEPS, Examiner
from anarres_adapters.checks.env.solving import check_noop, check_oracle
from anarres_adapters.rollout.episodes import Episode, Script, holding
from anarres_adapters.rollout.variants import configured
from anarres_adapters.spaces import sampling as actions
from anarres_adapters.spaces.tensors import device_of
from anarres_adapters.worker.isolation import isolated, reporting_kind

_WATCHED = ("observations_in_space", "finite_rewards", "fresh_observations")
_HELD_ACTIONS = 8


def examine_all(opener: str, source: Source, arguments: Arguments) -> dict[str, str | None]:
    """For each variant, what stopped its examination, if anything did."""
    chosen = configured(opener, source, arguments)

    def examine(name: str) -> None:
        with reporting_kind(name):
            _examine(Examiner(name, chosen[name], arguments))

    errors = {name: outcome.error for name, outcome in isolated(examine, chosen, jobs=arguments["jobs"])}
    return {name: errors[name] for name in chosen}


def _examine(exam: Examiner) -> None:
    """Raises what the environment does; the last `doing` that was emitted says where."""
    warnings.simplefilter("ignore")
    exam.doing("builds", "making it", f"{exam.variant.code}\nmake()")
    env = exam.variant.make()
    exam.report(result("builds", "pass"))
    if _answers_in_tensors(env):
        for check_id in ("check_env", "check_env_warnings"):
            exam.report(unknown(check_id, "it answers in PyTorch's tensors, which check_env does not take"))
    else:
        conformance.check_api(exam, env)
    env.close()

    used = exam.variant.make()
    played = [exam.play(used, Script(seed)) for seed in exam.seeds]
    check_repeating(exam, used, played)
    for script in _held(used.action_space, exam.seeds[0]):
        exam.play(used, script, min(exam.max_steps, HELD_STEPS))
    idle = check_noop(exam, used)
    check_oracle(exam, used)
    _check_ending(exam, used, played, idle)
    for check_id in (*_WATCHED, "episodes_run"):
        exam.report(result(check_id, "pass"))
    exam.doing("renders", "rendering", conformance.reproduction(exam.variant, renders=True))
    exam.report(conformance.render_check(exam.variant, used))
    with suppress(Exception):
        used.close()


def _answers_in_tensors(env: Any) -> bool:
    with suppress(Exception):  # a reset that fails is for the checks to report
        return "torch" in sys.modules and device_of(env.reset(seed=0)[0]) is not None
    return False


def _check_ending(exam: Examiner, env: Any, played: list[Episode], idle: list[Episode]) -> None:
    endless = [episode for episode in (*played, *idle) if not episode.ended]
    if not endless or getattr(getattr(env, "spec", None), "max_episode_steps", None):
        exam.report(result("episodes_end", "pass"))
        return
    script, never = endless[0].script, not any(episode.ended for episode in (*played, *idle))
    which = "no episode ends" if never else f"the episode with seed {script.seed} and {script.label} goes on"
    exam.fail(
        "episodes_end",
        f"{which} {'within' if never else 'after'} {exam.max_steps:,} steps, and it declares no "
        "step limit. Register it with `max_episode_steps`, or raise --max-steps",
        f"print({script.code(exam.max_steps)}[2:4])",
        severity="error" if never else "warning",
    )


def _held(space: Any, seed: int) -> list[Script]:
    """Random actions cancel out, while one action held drives a state to its limits."""
    if actions.kind(space) == "Discrete":
        choices = range(int(space.start), int(space.start + space.n))[:_HELD_ACTIONS]
        return [holding(action, f"action {action} held", seed) for action in choices]
    if actions.kind(space) == "Box" and max(abs(space.low).max(), abs(space.high).max()) < 1e30:
        return [
            holding(space.low, "the least action held", seed),
            holding(space.high, "the greatest action held", seed),
        ]
    return []
