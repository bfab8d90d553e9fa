"""In the worker: playing episodes for a qualification, and the checks that watch every step of them."""

import json
import math
from collections.abc import Iterator
from typing import Any

from anarres_adapters.api import rewards
from anarres_adapters.api.measuring import Arguments, Check
from anarres_adapters.formats.openenv.checks import result, unknown
from anarres_adapters.formats.openenv.connection import Connection, Failed, Rejected, Step
from anarres_adapters.formats.openenv.contract import Contract
from anarres_adapters.formats.openenv.episodes import steps
from anarres_adapters.formats.openenv.observations import comparable
from anarres_adapters.formats.openenv.package import Package
from anarres_adapters.policies.policy import Policy
from anarres_adapters.traces.summary import observed
from anarres_adapters.worker.isolation import emit

ROUNDING = 1e-9
_SHOWN_ACTIONS = 12


class Episode:
    def __init__(self, seed: int, label: str) -> None:
        self.seed, self.label = seed, label
        self.actions: list[Any] = []
        self.rewards: list[float] = []
        self.rows: list[dict[str, str]] = []
        """A word for each signal, at the reset and at each step."""
        self.ended = False
        self.stopped: Exception | None = None

    @property
    def total(self) -> float:
        return sum(self.rewards, 0.0)

    def place(self, step: int | None = None) -> str:
        step = len(self.actions) if step is None else step
        return f"step {step} (seed {self.seed}, {self.label})" if step else f"the reset with seed {self.seed}"

    def recipe(self, step: int | None = None) -> str:
        """The messages that lead there."""
        actions = self.actions[:step]
        messages = [{"type": "reset", "data": {"seed": self.seed}}]
        messages += [{"type": "step", "data": action} for action in actions[:_SHOWN_ACTIONS]]
        lines = ["Send to /ws:", *(json.dumps(message, default=repr)[:300] for message in messages)]
        more = len(actions) - _SHOWN_ACTIONS
        return "\n".join(lines + [f"and {more:,} more steps of {self.label}"] * (more > 0))


class Examination:
    """Each result is emitted at once, so a crash loses none."""

    def __init__(
        self, package: Package, connection: Connection, contract: Contract, arguments: Arguments
    ) -> None:
        import jsonschema
        import referencing

        self.package, self.connection, self.contract, self.arguments = (
            package,
            connection,
            contract,
            arguments,
        )
        self.seeds = range(arguments["seed"], arguments["seed"] + arguments["episodes"])
        self.played: list[Episode] = []
        self._failed: set[str] = set()
        self._saw_reward = False
        # With an empty registry, or a reference to an address would be fetched.
        self._validators = {
            name: jsonschema.Draft202012Validator(schema, registry=referencing.Registry())
            for name, schema in contract.schemas.items()
        }

    def report(self, check: Check) -> None:
        """A check's first failure stands."""
        if check["check_id"] not in self._failed:
            emit({"check": check})
        if check["status"] == "fail":
            self._failed.add(check["check_id"])

    def play(
        self, seed: int, label: str, policy: Policy, limit: int | None = None, **options: Any
    ) -> Episode:
        """Raises only what the policy does. `options` go to the reset."""
        episode = Episode(seed, label)
        self.played.append(episode)
        emit({"doing": f"the episode with seed {seed} and {label}"})
        limit = self.arguments["max_steps"] if limit is None else limit
        try:
            first = self.connection.reset(seed, **options)
            self._watch(episode, first)
            if options:  # a state that was put in place has earned what the reset pays
                episode.rewards.append(first.reward or 0.0)
            policy.begin(0, seed)
            try:
                for step in steps(self.connection, first, policy, limit, episode.actions.append):
                    episode.rewards.append(step.reward or 0.0)
                    self._watch(episode, step)
            finally:
                policy.end(0)
        except Rejected as rejection:
            episode.stopped = rejection
        except Failed as failure:
            episode.stopped = failure
            self.connection.close()
            self.report(result("episodes_run", "fail", f"at {episode.place()}, {failure}", episode.recipe()))
        emit({"rewards": rewards.of_episode(episode.rewards, episode.ended)})
        return episode

    def conclude(self) -> None:
        """The watching checks that nothing has failed."""
        stepped = any(episode.rewards for episode in self.played)
        why = "the server took none of the actions made from its schema; give --oracle"
        for check_id in ("episodes_run", "observations_fit", "finite_rewards", "rewards_in_range"):
            if not stepped:
                self.report(unknown(check_id, "no step succeeded" if self._failed else why))
            elif check_id == "rewards_in_range" and not self.package["reward_range"]:
                self.report(unknown(check_id, "openenv.yaml declares no `validation.reward.range`"))
            elif "rewards" in check_id and not self._saw_reward:
                self.report(unknown(check_id, "every step's reward was null"))
            else:
                self.report(result(check_id, "pass"))

    def _watch(self, episode: Episode, step: Step) -> None:
        episode.ended = step.done
        self._saw_reward |= bool(episode.actions) and step.reward is not None
        episode.rows.append(
            observed(comparable(step.observation)) | {"reward": str(step.reward), "ending": str(step.done)}
        )
        for check_id, fault in self._faults(step, is_reset=not episode.actions):
            self.report(result(check_id, "fail", f"at {episode.place()}, {fault}", episode.recipe()))

    def _faults(self, step: Step, is_reset: bool) -> Iterator[tuple[str, str]]:
        if "observations_fit" not in self._failed and (misfit := self._misfit(step, is_reset)):
            yield "observations_fit", misfit
        if step.reward is None:
            return
        bounds = self.package["reward_range"]
        if not math.isfinite(step.reward):
            yield "finite_rewards", f"the reward is {step.reward}, which reaches a client as null"
        elif bounds and not bounds[0] <= step.reward <= bounds[1] and (step.reward or not is_reset):
            declared = f"{bounds[0]:g} to {bounds[1]:g}"
            yield "rewards_in_range", f"the reward is {step.reward!r}, and openenv.yaml declares {declared}"

    def _misfit(self, step: Step, is_reset: bool) -> str | None:
        from jsonschema.exceptions import best_match

        name = "reset_observation" if is_reset and "reset_observation" in self._validators else "observation"
        listed = self.contract.schemas[name].get("properties", {})
        whole = {key: value for key, value in step.whole.items() if key in step.observation or key in listed}
        error = best_match(self._validators[name].iter_errors(whole))
        if error is None:
            return None
        field = ".".join(map(str, error.absolute_path))
        subject = f"the observation's `{field}`" if field else "the observation"
        return f"{subject} breaks its schema: {error.message[:200]}"
