"""Playing one variant for its checks. Each result is emitted at once, so that a crash loses none."""

from typing import Any

from anarres_adapters.api import rewards
from anarres_adapters.api.measuring import Arguments, Check
from anarres_adapters.checks.env.rules import result
from anarres_adapters.checks.table import Severity
from anarres_adapters.rollout.episodes import PLAY, Episode, Script
from anarres_adapters.rollout.limits import DEFAULT_CAP
from anarres_adapters.rollout.variants import Configured
from anarres_adapters.worker.isolation import emit

ORACLE = "the oracle"
HELD_STEPS = 300


class Examiner:
    def __init__(self, name: str, variant: Configured, arguments: Arguments) -> None:
        self._name, self.variant, self.arguments = name, variant, arguments
        self.max_steps: int = arguments["max_steps"] or DEFAULT_CAP
        self.seeds = range(arguments["seed"], arguments["seed"] + arguments["episodes"])
        self._failed: set[str] = set()

    def doing(self, check_id: str, what: str, reproduce: str) -> None:
        emit({"variant": self._name, "doing": [check_id, what, reproduce]})

    def spoil(self) -> None:
        """Keep the result out of the store: an exception may come of a server that is down, and pass."""
        emit({"transient": True})

    def report(self, check: Check) -> None:
        if check["check_id"] not in self._failed:
            emit({"variant": self._name, "check": check})
        if check["status"] == "fail":
            self._failed.add(check["check_id"])

    def code(self, *lines: str) -> str:
        numpy = ["import numpy"] if any("numpy." in line for line in lines) else []
        return "\n".join([*numpy, self.variant.code, PLAY, *lines])

    def fail(self, check_id: str, summary: str, *lines: str, severity: Severity | None = None) -> None:
        self.report(result(check_id, "fail", summary, self.code(*lines), severity))

    def play(self, env: Any, script: Script, max_steps: int | None = None, watched: bool = True) -> Episode:
        episode = Episode(env, script, self.max_steps if max_steps is None else max_steps, watched)
        what = f"the episode with seed {script.seed} and {script.label}"
        self.doing("episodes_run", what, self.code(script.code(self.max_steps)))
        try:
            episode.play()
        except Exception:
            self.doing("episodes_run", script.place(episode.steps), self.code(script.code(episode.steps)))
            raise
        finally:
            for check_id, (step, how) in episode.faults.items():
                self.report_fault(check_id, script, step, how)
        self.report_rewards(episode)
        return episode

    def report_rewards(self, episode: Episode) -> None:
        emit({"variant": self._name, "rewards": rewards.of_episode(episode.rewards, episode.ended)})

    def report_fault(self, check_id: str, script: Script, step: int, how: str) -> None:
        lines = [f"print({script.code(step)})"]
        if check_id == "fresh_observations":
            action = script.action_code or "env.action_space.sample()"
            before = f"kept = {script.code(step - 1, 'env')}[0]"
            lines = ["env = make()", before, "print(kept)", f"env.step({action})", "print(kept)"]
        summary = f"at {script.place(step)}, {how}"
        if script.label == ORACLE:
            self.report(result(check_id, "fail", summary, self.oracle_recipe(script.seed)))
        else:
            self.fail(check_id, summary, *lines)

    def oracle_recipe(self, seed: int) -> str:
        name = self.arguments["oracle"]["name"]
        return f"{self.variant.code}\n# Play `{name}` from make().reset(seed={seed}), and sum the rewards."
