"""Whether the reward means something: doing nothing must not solve an environment, and the oracle must."""

from collections.abc import Iterable
from typing import Any

from anarres_adapters.checks.env.rules import result, unknown
from anarres_adapters.checks.env.runner import ORACLE, Examiner
from anarres_adapters.policies.load import load_oracle
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.rollout.episodes import Episode, Script, holding
from anarres_adapters.rollout.limits import step_cap
from anarres_adapters.spaces import sampling as actions
from anarres_adapters.worker.failure import of_exception

_NO_CRITERION = "it has no reward threshold and reports no `is_success`; give --reward-threshold"


def _threshold(exam: Examiner, env: Any) -> float | None:
    given = exam.arguments["reward_threshold"]
    found = getattr(getattr(env, "spec", None), "reward_threshold", None) if given is None else given
    return None if found is None else float(found)


def check_noop(exam: Examiner, env: Any) -> list[Episode]:
    action, threshold = actions.noop(env.action_space), _threshold(exam, env)
    idle = []
    for seed in exam.seeds:
        idle.append(exam.play(env, holding(action, "the no-op", seed)))
        if not idle[-1].ended or _solved(idle, threshold) is None:
            break
    judged = _solved(idle, threshold)
    if judged is None:
        exam.report(unknown("noop_fails", _NO_CRITERION))
    elif judged[0]:
        first = idle[0]
        action_code = first.script.action_code
        total = f"print(sum(env.step({action_code})[1] for _ in range({first.steps})))"
        lines = ["env = make()", f"env.reset(seed={first.script.seed})", total]
        exam.fail("noop_fails", f"doing nothing solves it: {judged[1]}", *lines)
    else:
        exam.report(result("noop_fails", "pass", f"doing nothing does not solve it: {judged[1]}"))
    return idle


def check_oracle(exam: Examiner, env: Any) -> None:
    if exam.arguments["oracle"] is None:
        exam.report(unknown("oracle_succeeds", "no --oracle was given"))
        return
    recipe = exam.oracle_recipe(exam.seeds[0])
    exam.doing("oracle_succeeds", "the oracle's episodes", recipe)
    try:
        played = list(_oracle_episodes(exam, env))
    except Exception as error:
        exam.spoil()
        exam.report(result("oracle_succeeds", "fail", f"the oracle failed: {of_exception(error)}", recipe))
        return
    judged = _solved(played, _threshold(exam, env))
    if judged is None:
        exam.report(unknown("oracle_succeeds", _NO_CRITERION))
    elif judged[0]:
        exam.report(result("oracle_succeeds", "pass", f"the oracle solves it: {judged[1]}"))
    else:
        exam.report(result("oracle_succeeds", "fail", f"the oracle falls short: {judged[1]}", recipe))


def _oracle_episodes(exam: Examiner, env: Any) -> Iterable[Episode]:
    oracle = load_oracle(exam.arguments, env)
    for seed in range(exam.seeds[0], exam.seeds[0] + exam.arguments["oracle_episodes"]):
        seed_globals(seed)
        oracle.begin(0, seed)
        script = Script(seed, ORACLE, lambda space, seen: oracle.act([0], [seen])[0])
        episode = Episode(env, script, step_cap(env, exam.arguments["max_steps"])).play()
        oracle.end(0)
        exam.report_rewards(episode)
        for check_id, (step, how) in episode.faults.items():
            exam.report_fault(check_id, script, step, how)
        yield episode


def _solved(episodes: list[Episode], threshold: float | None) -> tuple[bool, str] | None:
    """Whether these episodes solve the environment, and the evidence; None if nothing says what would."""
    if threshold is not None:
        mean = sum(episode.reward for episode in episodes) / len(episodes)
        return mean >= threshold, f"its mean return is {mean:.6g} and the threshold is {threshold:.6g}"
    if all(episode.success is None for episode in episodes):
        return None
    successes = sum(bool(episode.success) for episode in episodes)
    return successes * 2 > len(episodes), f"{successes} of {len(episodes)} episodes report success"
