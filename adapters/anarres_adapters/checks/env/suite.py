"""In the worker: the checks that every `Env` gets. A format subclasses `EnvChecks` and adds its own.

Each problem is emitted as soon as it is found, so that a crash loses none.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any, ClassVar, NamedTuple

from anarres_adapters.api import rewards
from anarres_adapters.api.env import DEFAULT_MAX_STEPS, Env, EnvError, InvalidAction, Step, Task
from anarres_adapters.api.options import PolicySpec
from anarres_adapters.api.problem import Problem, Severity, not_run, passed
from anarres_adapters.checks.env.rules import CheckEvent, CheckOptions
from anarres_adapters.policies.policy import Policy
from anarres_adapters.policies.seeding import seed_globals
from anarres_adapters.rollout.loop import one_number, play_episode
from anarres_adapters.rollout.recording import RecordedEpisode, signals
from anarres_adapters.worker.failure import of_exception
from anarres_adapters.worker.isolation import emit, isolated, reporting_kind
from anarres_adapters.worker.secrets.redaction import redacted

ORACLE = "the oracle"
RANDOM: PolicySpec = {"name": "random", "kind": "random", "target": "", "root": None}
_REPEATS = 16  # before a difference is blamed on state, since unseeded episodes can agree by chance
_ABANDONED_AT = 3
_SEEDS_COMPARED = 8
_SLOW_REPLAY_STEPS = 200


class Scenario(NamedTuple):
    """How an episode is played."""

    seed: int
    label: str = "random actions"
    policy: Policy | None = None
    """None for the format's random actions."""
    policy_seed: int | None = None
    """None for `seed`."""
    reset_options: Mapping[str, Any] = {}

    @property
    def text(self) -> str:
        return f"seed {self.seed} and {self.label}"


class CheckedEpisode(RecordedEpisode):
    """Its steps are checked as they come, unless it only repeats an episode that was."""

    def __init__(
        self, checks: "EnvChecks", scenario: Scenario, max_steps: int | None, is_replay: bool
    ) -> None:
        task: Task = {"reset_seed": scenario.seed, "options": scenario.reset_options}
        super().__init__(
            task, scenario.seed if scenario.policy_seed is None else scenario.policy_seed, max_steps
        )
        self.scenario, self._checks, self._is_replay = scenario, checks, is_replay
        self.previous: Step | None = None
        """The step before the one that is being checked."""

    def record(self, step: Step) -> bool:
        if not self._is_replay:
            self._checks.check_step(self, step)
        self.previous = step
        return super().record(step)

    def signals(self, step: Step) -> dict[str, str]:
        return self._checks.signals(self.env, step)

    def place(self, step: int | None = None) -> str:
        step = len(self.actions) if step is None else step
        return f"{f'step {step}' if step else 'the reset'} with {self.scenario.text}"

    def up_to(self, step: int | None = None) -> "Prefix":
        return Prefix(self, len(self.actions) if step is None else step)


class Prefix(NamedTuple):
    """The first steps of an episode."""

    episode: CheckedEpisode
    steps: int


class Judgement(NamedTuple):
    """Whether some episodes solve the environment. `solved` is None if nothing says what would."""

    solved: bool | None
    evidence: str
    example: CheckedEpisode | None = None


class EnvChecks(ABC):
    """The checks of one variant."""

    renamed: ClassVar[Mapping[str, str]] = {}
    """The format's own ids for some of the shared checks."""
    noop_label: ClassVar[str] = "the no-op"
    short_steps: ClassVar[int] = 300
    """The length of an episode that need not be played to its end."""
    steps_are_slow: ClassVar[bool] = False
    """Whether to shorten replays, and the other episodes once two have not ended."""

    def __init__(self, variant: str, options: CheckOptions) -> None:
        self.variant, self.options = variant, options
        self.max_steps = options["max_steps"] or DEFAULT_MAX_STEPS
        self.noop_steps: int | None = None
        """Where the no-op's episodes are cut, if not at `max_steps`."""
        self.seeds = range(options["seed"], options["seed"] + options["episodes"])
        self.threshold = options["reward_threshold"]
        self.random_episodes: list[CheckedEpisode] = []
        self.failed: set[str] = set()
        self.has_stepped = False

    # What a format supplies.

    @abstractmethod
    def run(self) -> None:
        """Make every check. If it raises, the last call of `begin` says which check that fails."""

    @abstractmethod
    def make(self) -> Env: ...

    @abstractmethod
    def load_policy(self, spec: PolicySpec, env: Env) -> Policy: ...

    @abstractmethod
    def noop_policies(self, env: Env) -> Sequence[Policy]:
        """Each way of doing nothing."""

    @abstractmethod
    def observation_fault(self, episode: CheckedEpisode, step: Step) -> str | None:
        """How the observation breaks its space or schema."""

    @abstractmethod
    def reproduction(self, *runs: Sequence[Prefix]) -> str:
        """How a user sees the last step of each run. A run is some episodes on one fresh instance."""

    def random_policy(self, env: Env) -> Policy:
        return self.load_policy(RANDOM, env)

    def signals(self, env: Env, step: Step) -> dict[str, str]:
        return signals(env, step)

    def advice(self, check_id: str) -> str:
        """The end of a failure's message."""
        return ""

    def judge(self, episodes: Sequence[CheckedEpisode]) -> Judgement:
        """By the reward threshold, or else by what the episodes report as success."""
        if self.threshold is not None:
            mean = fmean(episode.reward for episode in episodes)
            evidence = f"its mean return is {mean:.6g} and the threshold is {self.threshold:.6g}"
            return Judgement(mean >= self.threshold, evidence, min(episodes, key=lambda each: each.reward))
        if all(episode.last.success is None for episode in episodes):
            why = "it has no reward threshold and reports no `is_success`; give --reward-threshold"
            return Judgement(None, why)
        successes = sum(bool(episode.last.success) for episode in episodes)
        evidence = f"{successes} of {len(episodes)} episodes report success"
        return Judgement(successes * 2 > len(episodes), evidence)

    def judge_noop(self, episodes: Sequence[CheckedEpisode]) -> Judgement:
        return self.judge(episodes)._replace(example=None)

    # Reporting.

    def emit(self, event: CheckEvent) -> None:
        emit({"variant": self.variant, **event})

    def begin(self, check_id: str, what: str, reproduction: str) -> None:
        """Say which check fails if the process raises, crashes or hangs from here on."""
        self.emit({"if_stopped": self._own(Problem(check_id, f"{what} failed", reproduction=reproduction))})

    def report(self, *problems: Problem) -> None:
        """Only a check's first failure is kept."""
        for problem in problems:
            if problem.check_id not in self.failed:
                self.emit({"problem": self._own(problem)})
            if problem.status == "fail":
                self.failed.add(problem.check_id)

    def fail(
        self, check_id: str, message: str, *runs: Sequence[Prefix], severity: Severity | None = None
    ) -> None:
        if check_id not in self.failed:
            message += self.advice(check_id)
            self.report(Problem(check_id, message, severity=severity, reproduction=self.reproduction(*runs)))

    def _own(self, problem: Problem) -> Problem:
        return problem._replace(
            check_id=self.renamed.get(problem.check_id, problem.check_id),
            message=redacted(problem.message),
            subject=self.variant,
            reproduction=redacted(problem.reproduction),
        )

    # Playing.

    def play(
        self, env: Env, scenario: Scenario, max_steps: int | None, is_replay: bool = False
    ) -> CheckedEpisode:
        """Raises what the policy or an in-process environment does. A served one's failure is reported."""
        episode = CheckedEpisode(self, scenario, max_steps, is_replay)
        is_oracle = scenario.label == ORACLE
        if not is_oracle:
            what = f"the episode with {scenario.text}"
            self.begin("episodes_run", what, self.reproduction([episode.up_to(env.max_steps(max_steps))]))
        play_episode(env, scenario.policy or self.random_policy(env), episode)
        self.has_stepped |= bool(episode.steps)
        if isinstance(episode.error, EnvError):
            self.fail("episodes_run", f"at {episode.place()}, {episode.error}", [episode.up_to()])
            self.emit({"transient": True})
            env.close()
        elif episode.error and not isinstance(episode.error, InvalidAction):
            if not is_oracle:
                self.begin("episodes_run", episode.place(), self.reproduction([episode.up_to()]))
            raise episode.error
        self.emit({"rewards": rewards.of_episode(episode.rewards, episode.ended)})
        return episode

    def _play_seeds(self, env: Env, scenario: Scenario, max_steps: int) -> Iterator[CheckedEpisode]:
        any_ended = False
        for number, seed in enumerate(self.seeds):
            if self.steps_are_slow and number == 2 and not any_ended:
                max_steps = min(max_steps, self.short_steps)
            episode = self.play(env, scenario._replace(seed=seed), max_steps)
            any_ended |= episode.ended
            yield episode

    def _replay(self, episode: CheckedEpisode) -> CheckedEpisode:
        env = self.make()
        replay = self._play_again(env, episode)
        env.close()
        return replay

    def _play_again(self, env: Env, episode: CheckedEpisode) -> CheckedEpisode:
        steps = min(len(episode.actions), _SLOW_REPLAY_STEPS) if self.steps_are_slow else len(episode.actions)
        return self.play(env, episode.scenario, steps, is_replay=True)

    # The checks.

    def check_step(self, episode: CheckedEpisode, step: Step) -> None:
        if "observations_in_space" not in self.failed and (fault := self.observation_fault(episode, step)):
            self.fail_at(episode, "observations_in_space", fault)
        for reward in map(one_number, step.rewards.values()):
            if not math.isfinite(reward):
                self.fail_at(episode, "finite_rewards", f"the reward is {reward}")

    def fail_at(self, episode: CheckedEpisode, check_id: str, fault: str) -> None:
        self.fail(check_id, f"at {episode.place()}, {fault}", [episode.up_to()])

    def play_randomly(self, env: Env) -> None:
        self.random_episodes = list(self._play_seeds(env, Scenario(0), self.max_steps))

    def check_seeds(self, used: Env) -> str | None:
        """Whether a seed decides an episode, on a fresh instance and on a used one. If not, why not."""
        why_not = self._check_repeats(used)
        if why_not:
            self.report(*not_run(["seeds_matter"], why_not))
        else:
            self._check_seeds_matter(used)
        return why_not

    def _check_repeats(self, used: Env) -> str | None:
        played, first = self.random_episodes, self.random_episodes[0]
        # A reset in mid-episode can leave behind what one at the end does not.
        abandoned = self.play(used, first.scenario, _ABANDONED_AT)
        history = [*played, abandoned, self._play_again(used, first)]
        for index, episode in enumerate(history):
            fresh = self._replay(episode) if index < len(played) else first
            if not (difference := episode.first_difference(fresh)):
                continue
            repeats = (fresh.first_difference(self._replay(fresh)) for _ in range(_REPEATS))
            if between_fresh := next(filter(None, repeats), None) if index else difference:
                step, signal = between_fresh
                message = f"two runs differ in `{signal}` at {fresh.place(step)}"
                self.fail("seeds_repeat", message, [fresh.up_to(step)], [fresh.up_to(step)])
                self.report(*not_run(["reset_clears_state"], "its episodes do not repeat"))
                return "its episodes do not repeat"
            step, signal = difference
            self.report(passed("seeds_repeat"))
            self.fail(
                "reset_clears_state",
                f"a used instance differs from a fresh one in `{signal}` at {fresh.place(step)}. "
                "Some state survives `reset`",
                [*(earlier.up_to() for earlier in history[:index]), fresh.up_to(step)],
                [fresh.up_to(step)],
            )
            return "state survives `reset`"
        if not self.has_stepped:
            self.report(*not_run(["seeds_repeat", "reset_clears_state"], "no random action led to a step"))
            return "no random action led to a step"
        self.report(passed("seeds_repeat"), passed("reset_clears_state"))
        return None

    def _check_seeds_matter(self, env: Env) -> None:
        longest = max(self.random_episodes, key=lambda episode: episode.steps)
        if any(episode.rows[:1] != longest.rows[:1] for episode in self.random_episodes if episode.rows):
            self.report(passed("seeds_matter"))
            return
        seed, steps = longest.scenario.seed, min(self.max_steps, self.short_steps)
        scenario = Scenario(seed, "fixed actions", self.load_policy(RANDOM, env), policy_seed=seed)
        reference = self.play(env, scenario, steps)
        for other_seed in range(seed + 1, seed + _SEEDS_COMPARED):
            other = self.play(env, scenario._replace(seed=other_seed), steps)
            if reference.first_difference(other):
                self.report(passed("seeds_matter"))
                return
        message = f"{_SEEDS_COMPARED} seeds give one and the same episode, so all tasks are one task"
        self.fail("seeds_matter", message, [reference.up_to(0)], [other.up_to(0)])

    def check_noop(self, env: Env) -> list[CheckedEpisode]:
        """Doing nothing must not solve it. Gives the episodes."""
        played: list[CheckedEpisode] = []
        judgements = []
        for policy in self.noop_policies(env):
            episodes = []
            for episode in self._play_seeds(
                env, Scenario(0, self.noop_label, policy), self.noop_steps or self.max_steps
            ):
                episodes.append(episode)
                judgement = self.judge_noop(episodes)
                if not self.steps_are_slow and (not episode.ended or judgement.solved is None):
                    break
            played += episodes
            judgements.append(judgement)
            if judgement.solved:
                example = judgement.example or episodes[0]
                self.fail("noop_fails", f"doing nothing solves it: {judgement.evidence}", [example.up_to()])
                return played
        if judged := [each for each in judgements if each.solved is not None]:
            evidence = judged[0].evidence
            self.report(passed("noop_fails", evidence and f"doing nothing does not solve it: {evidence}"))
        else:
            self.report(*not_run(["noop_fails"], judgements[0].evidence))
        return played

    def oracle_episodes(self, env: Env) -> Iterator[CheckedEpisode]:
        if spec := self.options["oracle"]:
            oracle, first_seed = self.load_policy(spec, env), self.options["seed"]
            for seed in range(first_seed, first_seed + self.options["oracle_episodes"]):
                seed_globals(seed)
                yield self.play(env, Scenario(seed, ORACLE, oracle), self.options["max_steps"])

    def check_oracle(self, env: Env, why_none: str = "no --oracle was given") -> list[CheckedEpisode]:
        """The oracle must solve it. Gives the episodes."""
        start = CheckedEpisode(self, Scenario(self.seeds[0], ORACLE), 0, is_replay=True).up_to(0)
        self.begin("oracle_succeeds", "the oracle's episodes", self.reproduction([start]))
        try:
            played = list(self.oracle_episodes(env))
        except Exception as error:
            self.emit({"transient": True})  # its server may be down
            self.fail("oracle_succeeds", f"the oracle failed: {of_exception(error)}", [start])
            return []
        if not played:
            self.report(*not_run(["oracle_succeeds"], why_none))
        elif stopped := next((episode for episode in played if episode.error), None):
            message = f"the oracle failed at {stopped.place()}: {stopped.error}"
            self.fail("oracle_succeeds", message, [stopped.up_to()])
        elif (judgement := self.judge(played)).solved is None:
            self.report(*not_run(["oracle_succeeds"], judgement.evidence))
        elif judgement.solved:
            self.report(passed("oracle_succeeds", f"the oracle solves it: {judgement.evidence}"))
        else:
            example = judgement.example or played[0]
            self.fail("oracle_succeeds", f"the oracle falls short: {judgement.evidence}", [example.up_to()])
        return played

    def check_endings(self, episodes: Sequence[CheckedEpisode], severity: Severity = "error") -> None:
        """It has `severity` if no episode ends, and is a warning if some do."""
        endless = [each for each in episodes if not each.ended and each.steps >= self.max_steps]
        some_end = any(episode.ended for episode in episodes)
        if not endless:
            unknown = not_run(["episodes_end"], "no episode ran its course")
            self.report(*([passed("episodes_end")] if some_end else unknown))
            return
        scenario = endless[0].scenario
        which = f"the episode with {scenario.text} goes on after"
        self.fail(
            "episodes_end",
            f"{which if some_end else 'no episode ends within'} {self.max_steps:,} steps",
            [endless[0].up_to()],
            severity="warning" if some_end else severity,
        )

    def finish(self, *own_step_checks: str) -> None:
        """Conclude the checks that are made on every step."""
        check_ids = ("episodes_run", "observations_in_space", "finite_rewards", *own_step_checks)
        why = "no step succeeded" if self.failed else "it took none of the generated actions; give --oracle"
        self.report(*(map(passed, check_ids) if self.has_stepped else not_run(check_ids, why)))


def run_all(suites: Sequence[EnvChecks], jobs: int | None) -> dict[str, str | None]:
    """Check each variant in a process of its own. Gives, by variant, the error that stopped it."""

    def run(suite: EnvChecks) -> None:
        with reporting_kind(suite.variant):
            suite.run()

    errors = {suite.variant: outcome.error for suite, outcome in isolated(run, suites, jobs=jobs)}
    return {suite.variant: errors[suite.variant] for suite in suites}
