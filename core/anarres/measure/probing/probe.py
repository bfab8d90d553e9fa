"""One probe: an environment at its pin, a policy at its revision, and the arguments."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anarres.errors import AnarresError
from anarres.measure import qualification
from anarres.measure.policy import Policy, open_policy
from anarres.measure.probing import shards, sizing
from anarres.measure.probing.arguments import parse, require_text
from anarres.measure.probing.measurement import Measurement
from anarres.measure.probing.traced_rewards import traced_rewards
from anarres.project.environment import Environment
from anarres.project.revision import opened, require_unedited
from anarres.store.results import key_of
from anarres_adapters.api import measuring, rewards
from anarres_adapters.api.measuring import Attempt, Outcome, Plan, ProbeRequest, Qualification

if TYPE_CHECKING:
    from anarres.measure.probing.third_party import ThirdPartyProbe

Progress = Callable[[int, int], None]
"""Hears how many more attempts are done, and how many there are in all."""


def probe_of(
    environment: Environment, policy: Policy, words: Sequence[str] = (), folder: Path | None = None
) -> "Probe | ThirdPartyProbe":
    """A probe by whichever adapter the environment has."""
    if environment.adapter.built_in:
        return Probe(environment, policy, words, folder)
    from anarres.measure.probing.third_party import ThirdPartyProbe

    return ThirdPartyProbe(environment, policy, words)


class Probe:
    """By a built-in adapter. Building one verifies both revisions and the arguments, and plays nothing.

    To spread the work over machines that share a store, call `shard` for each number below `shard_count`
    wherever you like, on a `Probe` built the same way, and then `measure`.
    """

    def __init__(
        self, environment: Environment, policy: Policy, words: Sequence[str] = (), folder: Path | None = None
    ) -> None:
        """Paths in `words` start from `folder`, by default the project's root."""
        self.environment = environment
        self.session, remark = opened(environment)
        self.prober = environment.adapter.prober()
        self.arguments = parse(environment, "probe", (words, folder or environment.project.root))
        self.policy = open_policy(self.session, policy)
        require_text(self.policy.spec["name"], self.policy.revision)
        self.remarks = [text for text in (remark, self.policy.remark) if text]
        self.request: ProbeRequest = {"policy": self.policy.spec, "arguments": self.arguments.values}
        self.prober.validate(self.request)

        settings = qualification.arguments_of(environment)
        passed_on = self.arguments.forwarded
        self._qualify = settings._replace(
            values=settings.values | {name: self.arguments.values[name] for name in passed_on},
            recorded=settings.recorded
            | {name: self.arguments.recorded[name] for name in passed_on - {"timeout", "jobs"}},
        )
        # Not `cached_property`, whose one lock before Python 3.12 would make all probes wait for each other.
        self._qualification: Qualification | None = None
        self._plan: Plan | None = None
        self._policy_key = [self.policy.spec["name"], self.policy.revision, self.policy.content]
        self._work = [self._policy_key, self.arguments.recorded, self.arguments.values["unchecked"]]
        self._may_grow = not any(word.partition("=")[0] == "--tasks" for word in words)
        # Traces are of the environment as it is registered.
        is_altered = self.arguments.given & {"env_kwargs", "wrapper"}
        self._traced = {} if is_altered else traced_rewards(self.session)
        self._work += [self._may_grow, self._traced]

    def stored(self) -> Measurement | None:
        """What `measure` would give if it had nothing to compute."""
        hit = self.session.recall(self._key())
        return None if hit is None else Measurement(hit.value, True)

    def measure(self, progress: Progress | None = None) -> Measurement:
        """Run whatever shards are not stored, and add them all up."""
        return self.stored() or Measurement(self.profile_input(self.rows(progress)), False)

    @property
    def qualification(self) -> Qualification:
        """With the settings' arguments, and those of this probe that change what the environment is."""
        if self._qualification is None:
            self._qualification = qualification.qualification_in(
                self.environment, self.session, self._qualify
            )
            # If the environment needed no server by itself, any that a probe calls is the policy's.
            self.session.trusts_servers = "unobserved:server" not in self.session.seen.names
        return self._qualification

    @property
    def plan(self) -> Plan:
        if self._plan is None:
            self._plan = self._make_plan()
        return self._plan

    def _make_plan(self) -> Plan:
        found = self.qualification
        key = ["plan", self._work, self.session.content(), key_of(found)]
        plan: Plan = self.session.remember(key, self._sized_plan)
        if not plan["tasks"]:
            raise AnarresError(
                f"{self.environment.id} has no task to probe. Run `anarres qualify` to see why."
            )
        return plan

    def _sized_plan(self) -> Plan:
        """With more tasks if the count is left to us and a pilot shows that a few would carry the mean."""
        values = self.arguments.values
        plan: Plan = self.prober.plan(self.session, self.request, self.qualification)
        survey, known = plan.get("survey"), self.known_rewards(plan)
        attempts = len(plan["tasks"]) * values["group_size"]
        if not (self._may_grow and survey and known and sizing.needs_pilot(survey, known, attempts)):
            return plan
        first_seed = measuring.derived_seed(values["seed"], "pilot")
        tasks = [
            task | {"task_id": f"pilot/{number}", "reset_seed": first_seed + number}
            for number, task in enumerate(plan["tasks"])
        ]
        pilot = self._rows({**plan, "tasks": tasks}, None)
        count = sizing.task_count(survey, pilot, len(tasks))
        if count == len(tasks):
            return plan
        larger: ProbeRequest = {**self.request, "arguments": values | {"tasks": count}}
        grown: Plan = self.prober.plan(self.session, larger, self.qualification)
        met = rewards.union([survey["rewards"], grown["survey"]["rewards"], rewards.of_attempts(pilot)])
        grown["survey"] = {**survey, "rewards": met}
        return grown

    def known_rewards(self, plan: Plan) -> rewards.RewardRange | None:
        """What is declared, or was seen apart from the attempts; None for a format that scores 0 to 1."""
        qualified, survey = self.qualification.get("rewards"), plan.get("survey")
        if qualified is None and survey is None:
            return None
        names = {task.get("variant") for task in plan["tasks"]}
        entries = [*(qualified or {}).items(), *self._traced.items()]
        ranges = (known for name, known in entries if name in names or names == {None})
        return rewards.union([*ranges, survey["rewards"] if survey else None])

    @property
    def attempt_count(self) -> int:
        return len(self.plan["tasks"]) * int(self.arguments.values["group_size"])

    @property
    def shard_count(self) -> int:
        return -(-self.attempt_count // self._shard_size(self.plan))

    def shard(self, number: int) -> list[Outcome]:
        """One shard's outcomes, as JSON. They are stored by themselves, unless infrastructure failed."""
        return self._shard(self.plan, number)

    def _shard_size(self, plan: Plan) -> int:
        """A policy that carries state would repeat itself in every shard, so it gets one."""
        everything: int = len(plan["tasks"]) * self.arguments.values["group_size"]
        return everything if plan.get("carries_state") else plan["shard_size"]

    def _shard(self, plan: Plan, number: int) -> list[Outcome]:
        attempts, setup = self._attempts(plan, number), plan.get("setup")
        # The count of tasks is left out, so that a larger probe finds the shards of a smaller one.
        recorded = {name: value for name, value in self.arguments.recorded.items() if name != "tasks"}
        return self.session.remember(
            ["shard", self._policy_key, recorded, setup, attempts],
            lambda: shards.run(self.prober, self.session, self.request, setup, attempts),
        )

    def rows(self, progress: Progress | None = None) -> list[dict[str, Any]]:
        """The table of attempts, by task and sample."""
        return self._rows(self.plan, progress)

    def _rows(self, plan: Plan, progress: Progress | None) -> list[dict[str, Any]]:
        total, size = len(plan["tasks"]) * self.arguments.values["group_size"], self._shard_size(plan)
        report = progress or (lambda *_: None)
        report(0, total)

        def run(number: int) -> list[Outcome]:
            left = min(size, total - number * size)

            def advance(count: int) -> None:
                nonlocal left
                count = min(count, left)  # attempts that are tried again were counted already
                left -= count
                report(count, total)

            token = measuring.progress.set(advance)
            try:
                return self._shard(plan, number)
            finally:
                measuring.progress.reset(token)
                advance(left)

        rows: list[dict[str, Any]] = []
        for outcomes in self.session.map(run, range(-(-total // size)), self.arguments.values["jobs"]):
            for outcome in outcomes:
                task, sample_index = divmod(len(rows), self.arguments.values["group_size"])
                rows.append(shards.row(plan["tasks"][task], sample_index, outcome, self.session.root))
        return rows

    def _attempts(self, plan: Plan, number: int) -> list[Attempt]:
        size, values = self._shard_size(plan), self.arguments.values
        span = range(number * size, min((number + 1) * size, len(plan["tasks"]) * values["group_size"]))
        return [shards.attempt_at(plan["tasks"], values["group_size"], values["seed"], at) for at in span]

    def profile_input(self, rows: list[dict[str, Any]]) -> dict[str, Any]:
        """What `rows` add up to. It is stored, unless infrastructure failed."""
        from anarres.measure.probing.assembly import assemble

        project = self.environment.project
        require_unedited(project, self.session.source["path"], self.environment.manifest.revision)
        require_unedited(project, self.policy.path, self.policy.revision)
        profile_input = assemble(self, rows)
        self.session.keep(self._key(), profile_input)
        return profile_input

    def _key(self) -> list[Any]:
        manifest = self.environment.manifest
        named = [manifest.environment_id, manifest.revision, manifest.license]
        return ["measurement", named, self.session.content(), self._work, self._qualify.recorded]
