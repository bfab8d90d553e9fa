"""Whether a seed decides an episode: on a fresh instance, on a used one, and beside another."""

from typing import Any

from anarres_adapters.checks.env.rules import result, unknown
from anarres_adapters.checks.env.runner import HELD_STEPS, Examiner
from anarres_adapters.rollout.episodes import Episode, Script, interference
from anarres_adapters.spaces import sampling as actions
from anarres_adapters.worker.failure import of_exception

_ABANDONED_AT = 3


def _replay(exam: Examiner, script: Script, steps: int) -> Episode:
    env = exam.variant.make()
    episode = exam.play(env, script, steps, watched=False)
    env.close()
    return episode


def check_repeating(exam: Examiner, used: Any, played: list[Episode]) -> None:
    if getattr(getattr(used, "spec", None), "nondeterministic", False):
        for check_id in ("seeds_repeat", "seeds_matter", "reset_clears_state", "instances_independent"):
            exam.report(unknown(check_id, "it is registered as nondeterministic"))
        return
    # A reset in mid-episode can leave behind what one at the end does not.
    abandoned = exam.play(used, played[0].script, _ABANDONED_AT)
    history = [*played, abandoned, exam.play(used, played[0].script, watched=False)]
    for index, episode in enumerate(history):
        fresh = played[0] if index >= len(played) else _replay(exam, episode.script, episode.steps)
        step = episode.difference(fresh)
        if step is not None:
            _explain_difference(exam, history[:index], fresh, step)
            return
    exam.report(result("seeds_repeat", "pass"))
    exam.report(result("reset_clears_state", "pass"))
    _check_seeds_matter(exam, used, played)
    _check_independence(exam)


def _explain_difference(exam: Examiner, before: list[Episode], fresh: Episode, step: int) -> None:
    script = fresh.script
    again = fresh.difference(_replay(exam, script, fresh.steps)) if before else step
    if again is not None:
        shown = f"print({script.code(again)})"
        summary = f"two fresh instances differ at {script.place(again)}. Draw only on `self.np_random`"
        exam.fail("seeds_repeat", summary, shown, shown)
        for check_id in ("seeds_matter", "reset_clears_state", "instances_independent"):
            exam.report(unknown(check_id, "its episodes do not repeat"))
        return
    exam.report(result("seeds_repeat", "pass"))
    exam.fail(
        "reset_clears_state",
        f"a used instance differs from a fresh one at {script.place(step)}. Some state survives `reset`",
        "env = make()",
        *(episode.script.code(episode.steps, "env") for episode in before),
        f"print({script.code(step, 'env')})",
        f"print({script.code(step)})",
    )
    for check_id in ("seeds_matter", "instances_independent"):
        exam.report(unknown(check_id, "state survives `reset`"))


def _check_seeds_matter(exam: Examiner, used: Any, played: list[Episode]) -> None:
    if len({episode.prints[0] for episode in played}) > 1:
        exam.report(result("seeds_matter", "pass"))
        return
    first = played[0]

    def same_actions(seed: int) -> Script:
        space = actions.sampler(used.action_space, 0)
        return Script(seed, "fixed actions", lambda *_: space())

    steps = min(exam.max_steps, HELD_STEPS)
    tries = (exam.play(used, same_actions(first.script.seed + offset), steps) for offset in range(8))
    reference = next(tries)
    if any(reference.difference(other) is not None for other in tries):
        exam.report(result("seeds_matter", "pass"))
        return
    summary = "8 seeds give one and the same episode: the seed is ignored, and all tasks are one task"
    exam.fail("seeds_matter", summary, "print(play(make(), 0, 0), play(make(), 1, 0))")


def _check_independence(exam: Examiner) -> None:
    lines = ["one, other = make(), make()", "play(one, 0, 0)", "play(other, 1, 0)"]
    lines += ["print(one.step(one.action_space.sample()), play(make(), 0, 1))"]
    exam.doing("episodes_run", "two instances side by side", exam.code(*lines))
    try:
        step = interference(exam.variant.make)
    except Exception as error:  # some simulators allow one instance in a process
        exam.fail("instances_independent", f"two cannot run at once: {of_exception(error)}", *lines)
        return
    if step is None:
        exam.report(result("instances_independent", "pass"))
    else:
        summary = f"an episode changes at step {step} when another instance plays beside it"
        exam.fail("instances_independent", summary, *lines)
