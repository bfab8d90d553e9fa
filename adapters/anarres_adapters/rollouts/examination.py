"""In the worker: every check of one variant. Each result is emitted at once, so a crash loses none."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

from anarres_adapters import actions
from anarres_adapters.measuring import Arguments, Check
from anarres_adapters.policies.load import load
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.protocol import Source
from anarres_adapters.rollouts import conformance
from anarres_adapters.rollouts.checks import Severity, result
from anarres_adapters.rollouts.episodes import PLAY, Episode, Script, holding, interference
from anarres_adapters.rollouts.variants import Configured, configured
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.isolation import emit, isolated

_WATCHED = ("observations_in_space", "finite_rewards", "fresh_observations")
# Random actions cancel out; one action held drives a state to its limits.
_HELD_ACTIONS, _HELD_STEPS = 8, 300
_ABANDONED_AT = 3


def examine_all(opener: str, source: Source, arguments: Arguments) -> dict[str, str | None]:
    """For each variant, what stopped its examination, if anything did."""

    chosen = configured(opener, source, arguments)

    def examine(name: str) -> None:
        Examination(name, chosen[name], arguments).run()

    errors = {name: outcome.error for name, outcome in isolated(examine, chosen, jobs=arguments["jobs"])}
    return {name: errors[name] for name in chosen}


class Examination:
    def __init__(self, name: str, variant: Configured, arguments: Arguments) -> None:
        self._name, self._variant, self._arguments = name, variant, arguments
        self._max_steps: int = arguments["max_steps"]
        self._seeds = range(arguments["seed"], arguments["seed"] + arguments["episodes"])
        self._failed: set[str] = set()

    def run(self) -> None:
        """Raises what the environment does; the last `doing` that was emitted says where."""
        warnings.simplefilter("ignore")
        self._doing("builds", "making it", f"{self._variant.code}\nmake()")
        env = self._variant.make()
        self._report(result("builds", "pass"))
        self._doing("check_env", "check_env", conformance.reproduction(self._variant))
        for check in conformance.api_checks(self._variant, env):
            self._report(check)
        env.close()

        used = self._variant.make()
        played = [self._play(used, Script(seed)) for seed in self._seeds]
        self._check_repeating(used, played)
        for script in _held(used.action_space, self._seeds[0]):
            self._play(used, script, min(self._max_steps, _HELD_STEPS))
        idle = self._check_noop(used)
        self._check_oracle(used)
        self._check_ending(used, played, idle)
        for check_id in (*_WATCHED, "episodes_run"):
            self._report(result(check_id, "pass"))
        self._doing("renders", "rendering", conformance.reproduction(self._variant, renders=True))
        self._report(conformance.render_check(self._variant, used))
        with suppress(Exception):
            used.close()

    def _doing(self, check_id: str, what: str, reproduce: str) -> None:
        emit({"variant": self._name, "doing": [check_id, what, reproduce]})

    def _report(self, check: Check) -> None:
        if check["check_id"] not in self._failed:
            emit({"variant": self._name, "check": check})
        if check["status"] == "fail":
            self._failed.add(check["check_id"])

    def _code(self, *lines: str) -> str:
        numpy = ["import numpy"] if any("numpy." in line for line in lines) else []
        return "\n".join([*numpy, self._variant.code, PLAY, *lines])

    def _fail(self, check_id: str, summary: str, *lines: str, severity: Severity | None = None) -> None:
        self._report(result(check_id, "fail", summary, self._code(*lines), severity))

    def _play(self, env: Any, script: Script, max_steps: int | None = None, watched: bool = True) -> Episode:
        episode = Episode(env, script, self._max_steps if max_steps is None else max_steps, watched)
        what = f"the episode with seed {script.seed} and {script.label}"
        self._doing("episodes_run", what, self._code(script.code(self._max_steps)))
        try:
            episode.play()
        except Exception:
            self._doing("episodes_run", script.place(episode.steps), self._code(script.code(episode.steps)))
            raise
        finally:
            for check_id, (step, how) in episode.faults.items():
                self._report_fault(check_id, script, step, how)
        return episode

    def _report_fault(self, check_id: str, script: Script, step: int, how: str) -> None:
        lines = [f"print({script.code(step)})"]
        if check_id == "fresh_observations":
            action = script.action_code or "env.action_space.sample()"
            before = f"kept = {script.code(step - 1, 'env')}[0]"
            lines = ["env = make()", before, "print(kept)", f"env.step({action})", "print(kept)"]
        summary = f"at {script.place(step)}, {how}"
        if script.label == _ORACLE:
            self._report(result(check_id, "fail", summary, self._oracle_recipe(script.seed)))
        else:
            self._fail(check_id, summary, *lines)

    def _replay(self, script: Script, steps: int) -> Episode:
        env = self._variant.make()
        episode = self._play(env, script, steps, watched=False)
        env.close()
        return episode

    def _check_repeating(self, used: Any, played: list[Episode]) -> None:
        if getattr(getattr(used, "spec", None), "nondeterministic", False):
            for check_id in ("seeds_repeat", "seeds_matter", "reset_clears_state", "instances_independent"):
                why = "not run: it is registered as nondeterministic"
                self._report(result(check_id, "unknown", why, severity="warning"))
            return
        # A reset in mid-episode can leave behind what one at the end does not.
        abandoned = self._play(used, played[0].script, _ABANDONED_AT)
        history = [*played, abandoned, self._play(used, played[0].script, watched=False)]
        for index, episode in enumerate(history):
            fresh = played[0] if index >= len(played) else self._replay(episode.script, episode.steps)
            step = episode.difference(fresh)
            if step is not None:
                self._explain_difference(history[:index], fresh, step)
                return
        self._report(result("seeds_repeat", "pass"))
        self._report(result("reset_clears_state", "pass"))
        self._check_seeds_matter(used, played)
        self._check_independence()

    def _explain_difference(self, before: list[Episode], fresh: Episode, step: int) -> None:
        script = fresh.script
        again = fresh.difference(self._replay(script, fresh.steps)) if before else step
        if again is not None:
            shown = f"print({script.code(again)})"
            summary = f"two fresh instances differ at {script.place(again)}. Draw only on `self.np_random`"
            self._fail("seeds_repeat", summary, shown, shown)
            for check_id in ("seeds_matter", "reset_clears_state", "instances_independent"):
                self._report(
                    result(check_id, "unknown", "not run: its episodes do not repeat", "", "warning")
                )
            return
        self._report(result("seeds_repeat", "pass"))
        self._fail(
            "reset_clears_state",
            f"a used instance differs from a fresh one at {script.place(step)}. Some state survives `reset`",
            "env = make()",
            *(episode.script.code(episode.steps, "env") for episode in before),
            f"print({script.code(step, 'env')})",
            f"print({script.code(step)})",
        )
        for check_id in ("seeds_matter", "instances_independent"):
            self._report(result(check_id, "unknown", "not run: state survives `reset`"))

    def _check_seeds_matter(self, used: Any, played: list[Episode]) -> None:
        if len({episode.prints[0] for episode in played}) > 1:
            self._report(result("seeds_matter", "pass"))
            return
        first = played[0]

        def same_actions(seed: int) -> Script:
            space = actions.sampler(used.action_space, 0)
            return Script(seed, "fixed actions", lambda *_: space())

        steps = min(self._max_steps, _HELD_STEPS)
        tries = (self._play(used, same_actions(first.script.seed + offset), steps) for offset in range(8))
        reference = next(tries)
        if any(reference.difference(other) is not None for other in tries):
            self._report(result("seeds_matter", "pass"))
            return
        summary = "8 seeds give one and the same episode: the seed is ignored, and all tasks are one task"
        self._fail("seeds_matter", summary, "print(play(make(), 0, 0), play(make(), 1, 0))")

    def _check_independence(self) -> None:
        lines = ["one, other = make(), make()", "play(one, 0, 0)", "play(other, 1, 0)"]
        lines += ["print(one.step(one.action_space.sample()), play(make(), 0, 1))"]
        self._doing("episodes_run", "two instances side by side", self._code(*lines))
        try:
            step = interference(self._variant.make)
        except Exception as error:  # some simulators allow one instance in a process
            self._fail("instances_independent", f"two cannot run at once: {of_exception(error)}", *lines)
            return
        if step is None:
            self._report(result("instances_independent", "pass"))
        else:
            summary = f"an episode changes at step {step} when another instance plays beside it"
            self._fail("instances_independent", summary, *lines)

    def _threshold(self, env: Any) -> float | None:
        given = self._arguments["reward_threshold"]
        found = getattr(getattr(env, "spec", None), "reward_threshold", None) if given is None else given
        return None if found is None else float(found)

    def _check_noop(self, env: Any) -> list[Episode]:
        action, threshold = actions.noop(env.action_space), self._threshold(env)
        idle = []
        for seed in self._seeds:
            idle.append(self._play(env, holding(action, "the no-op", seed)))
            if not idle[-1].ended or _solved(idle, threshold) is None:
                break
        judged = _solved(idle, threshold)
        if judged is None:
            self._report(result("noop_fails", "unknown", _NO_CRITERION, severity="warning"))
        elif judged[0]:
            first = idle[0]
            action_code = first.script.action_code
            total = f"print(sum(env.step({action_code})[1] for _ in range({first.steps})))"
            lines = ["env = make()", f"env.reset(seed={first.script.seed})", total]
            self._fail("noop_fails", f"doing nothing solves it: {judged[1]}", *lines)
        else:
            self._report(result("noop_fails", "pass", f"doing nothing does not solve it: {judged[1]}"))
        return idle

    def _oracle_recipe(self, seed: int) -> str:
        name = self._arguments["oracle"]["name"]
        return f"{self._variant.code}\n# Play `{name}` from make().reset(seed={seed}), and sum the rewards."

    def _check_oracle(self, env: Any) -> None:
        if self._arguments["oracle"] is None:
            why = "not run: no --oracle was given"
            self._report(result("oracle_succeeds", "unknown", why, severity="warning"))
            return
        recipe = self._oracle_recipe(self._seeds[0])
        self._doing("oracle_succeeds", "the oracle's episodes", recipe)
        try:
            played = list(self._oracle_episodes(env))
        except Exception as error:
            self._report(
                result("oracle_succeeds", "fail", f"the oracle failed: {of_exception(error)}", recipe)
            )
            return
        judged = _solved(played, self._threshold(env))
        if judged is None:
            self._report(result("oracle_succeeds", "unknown", _NO_CRITERION, severity="warning"))
        elif judged[0]:
            self._report(result("oracle_succeeds", "pass", f"the oracle solves it: {judged[1]}"))
        else:
            self._report(result("oracle_succeeds", "fail", f"the oracle falls short: {judged[1]}", recipe))

    def _oracle_episodes(self, env: Any) -> Iterable[Episode]:
        oracle = load(self._arguments["oracle"], env, {**self._arguments, "deterministic": True})
        for seed in range(self._seeds[0], self._seeds[0] + self._arguments["oracle_episodes"]):
            seed_globals(seed)
            oracle.begin(0, seed)
            script = Script(seed, _ORACLE, lambda space, seen: oracle.act([0], [seen])[0])
            episode = Episode(env, script, self._max_steps).play()
            oracle.end(0)
            emit(None)
            for check_id, (step, how) in episode.faults.items():
                self._report_fault(check_id, script, step, how)
            yield episode

    def _check_ending(self, env: Any, played: list[Episode], idle: list[Episode]) -> None:
        endless = [episode for episode in (*played, *idle) if not episode.ended]
        if not endless or getattr(getattr(env, "spec", None), "max_episode_steps", None):
            self._report(result("episodes_end", "pass"))
            return
        script, never = endless[0].script, not any(episode.ended for episode in (*played, *idle))
        which = (
            "no episode ends" if never else f"the episode with seed {script.seed} and {script.label} goes on"
        )
        self._fail(
            "episodes_end",
            f"{which} {'within' if never else 'after'} {self._max_steps:,} steps, and it declares no "
            "step limit. Register it with `max_episode_steps`, or raise --max-steps",
            f"print({script.code(self._max_steps)}[2:4])",
            severity="error" if never else "warning",
        )


_ORACLE = "the oracle"
_NO_CRITERION = "not run: it has no reward threshold and reports no `is_success`; give --reward-threshold"


def _solved(episodes: list[Episode], threshold: float | None) -> tuple[bool, str] | None:
    """Whether these episodes solve the environment, and the evidence; None if nothing says what would."""
    if threshold is not None:
        mean = sum(episode.reward for episode in episodes) / len(episodes)
        return mean >= threshold, f"its mean return is {mean:.6g} and the threshold is {threshold:.6g}"
    if all(episode.success is None for episode in episodes):
        return None
    successes = sum(bool(episode.success) for episode in episodes)
    return successes * 2 > len(episodes), f"{successes} of {len(episodes)} episodes report success"


def _held(space: Any, seed: int) -> list[Script]:
    if actions.kind(space) == "Discrete":
        choices = range(int(space.start), int(space.start + space.n))[:_HELD_ACTIONS]
        return [holding(action, f"action {action} held", seed) for action in choices]
    if actions.kind(space) == "Box" and max(abs(space.low).max(), abs(space.high).max()) < 1e30:
        return [
            holding(space.low, "the least action held", seed),
            holding(space.high, "the greatest action held", seed),
        ]
    return []
