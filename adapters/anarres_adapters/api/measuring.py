"""What the core expects of an adapter's `qualify` module (`Qualifying`) and `probe` module (`Probing`).

Both run in our interpreter and reach the environment's own through `Session.call`. The core parses the
arguments, verifies revisions, stores results, runs shards side by side, and computes every statistic.
Nothing that an adapter returns may hold an absolute path, a time, a key or an endpoint: it is stored, and
most of it is hashed into a record. A run with nothing to do imports these modules, so keep their tops light.
"""

import argparse
import math
from collections.abc import Callable, Sequence
from contextvars import ContextVar
from typing import Any, Literal, NamedTuple, Protocol, TypedDict

from anarres_adapters.api.protocol import Session
from anarres_adapters.api.rewards import RewardRange, Survey
from anarres_adapters.worker.secrets.redaction import redacted

Arguments = dict[str, Any]
"""The parsed words after `--`, by argparse `dest`, defaults filled in. Values are JSON."""


class PathName(str):
    """An argument's `type`: the adapter gets an absolute path, and the contract the content's digest.

    The word `none` stays as it is.
    """


class CodeName(str):
    """An argument's `type`: `MODULE:NAME`, found as a Python policy is. The adapter gets a `PolicySpec`."""


class PolicyName(str):
    """An argument's `type`, as of `--oracle`: the adapter gets a `PolicySpec`."""


class _PolicySpec(TypedDict):
    name: str
    """As records and messages give it."""
    kind: Literal["random", "noop", "python", "sb3", "onnx", "openai", "harbor"]
    target: str
    """`MODULE:NAME`, a file's absolute path, a model or an agent; empty for a built-in policy."""
    root: str | None
    """The folder that a Python policy is imported from; None for an installed one."""


class PolicySpec(_PolicySpec, total=False):
    commit_root: str
    """For a Python policy at `git:COMMIT`: the project's root among that commit's files."""


class _Check(TypedDict):
    check_id: str
    category: str
    """source, infrastructure, verifier, measurement, safety, other, or a dotted name."""
    status: Literal["pass", "fail", "unknown"]
    severity: Literal["error", "warning"]
    summary: str


class Check(_Check, total=False):
    reproduce: str
    """For a failure: a command, a few lines of code or a sentence that shows it again."""
    waivable: bool
    """For a failure: whether `--waive` can make it a warning."""


class Verdict(TypedDict):
    task_id: str
    status: Literal["sound", "admitted", "reserve", "repair", "quarantine", "not_tried"]
    reason: str
    detail: str
    """The telling lines of a log, or nothing."""


class _Qualification(TypedDict):
    checks: list[Check]


class Qualification(_Qualification, total=False):
    tasks: list[Verdict]
    extra: dict[str, Any]
    """More top-level fields for `qualify --json`. The probe gets them too."""
    rewards: dict[str, RewardRange]
    """By variant, what was declared or seen. A format that scores from 0 to 1 leaves it out."""
    transient: bool
    """Infrastructure failed, so the result must not be stored."""


class Qualifying(Protocol):
    """The module may also have these:

    `UNRECORDED: tuple[str, ...]`, the arguments that change no result and so are in no key or contract;
    `refuse(arguments)`, to raise `AnarresError` for arguments that cannot serve, before the store is asked;
    `identify(arguments, root) -> Mapping[str, Any]`, what stands for some arguments in keys and contracts,
    where the rule of their `type` does not serve (a large folder, a git ref). It is called on every run.
    """

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """The core has added `--timeout` and `--jobs`; `parser.set_defaults` changes their defaults."""

    def qualify(self, session: Session, arguments: Arguments) -> Qualification:
        """`arguments["unchecked"]` holds the settings' globs of ids that need not build here."""


class ProbeRequest(TypedDict):
    policy: PolicySpec
    arguments: Arguments
    """With `tasks`, `group_size`, `max_steps`, `seed`, `timeout` and `jobs`.

    A `max_steps` of None asks for the environment's own limit.
    """


class _Plan(TypedDict):
    tasks: list[dict[str, Any]]
    """At most `arguments["tasks"]`, each with a unique `task_id` and whatever its attempts need."""
    shard_size: int
    """Attempts in a shard, cut from the list of all attempts by task. It must not depend on the machine."""


class Plan(_Plan, total=False):
    setup: Any
    """What every shard needs besides its tasks."""
    checks: list[Check]
    """Checks for the measurement, beside those of the qualification."""
    attributes: dict[str, str | int | float | bool]
    cost_unit: str
    """Where the policy's cost is not in the module's `COST_UNIT`."""
    carries_state: bool
    """The policy's episodes depend on those before, so all the attempts are one shard."""
    survey: Survey
    """For tasks that are each a `reset_seed`, of which the core may then ask for more."""


class Attempt(TypedDict):
    task: dict[str, Any]
    sample_index: int
    seed: int
    """For the policy's randomness, derived from (seed, task, sample); below 2**32."""


Ending = Literal["terminated", "truncated", "capped", "cut_off", "filtered", "non_finite", "failed"]
"""`capped` is a cut by our `--max-steps`. A model's last answer was `cut_off` by the token limit, or
`filtered` by its server. The last two make the attempt invalid, and a shard with a `failed` attempt is not
stored, since the next try may go better."""


class Outcome(TypedDict):
    """How an attempt went. More keys with scalar values become more columns of `attempts.parquet`."""

    reward: float | None
    cost: float | None
    """None when it is not known."""
    ending: Ending
    failure: str | None
    start: str | None
    """A digest of the first state, to count distinct starts; None makes each task a start of its own."""


class OwnCoordinate(NamedTuple):
    """The mean of one more key of `Outcome` over the valid attempts, with its interval."""

    name: str
    column: str
    unit: str
    direction: Literal["higher", "lower", "contextual"] = "higher"
    role: str = "other"


class Probing(Protocol):
    """Beside `UNRECORDED` and `identify` (see `Qualifying`), the module may also have:

    `QUALIFIED_WITH: tuple[str, ...]`, the arguments that, when given, also go to the qualification that
    precedes a probe, over those in the settings;
    `COORDINATES: tuple[OwnCoordinate, ...]`;
    `interchange(request, identity, plan, rows) -> Mapping[str, bytes] | None`, the files to write, by name,
    in place of a profile input. `identity` has a probe run's six identity fields, and `rows` is the attempts
    table as a list of dicts. None asks for the profile input.
    """

    COST_UNIT: str

    def add_arguments(self, parser: argparse.ArgumentParser) -> None:
        """The core has added the shared arguments; `parser.set_defaults` changes their defaults."""

    def refuse(self, request: ProbeRequest) -> None:
        """Raise `AnarresError` for a policy or arguments that cannot serve. Cheap: called on every run."""

    def plan(self, session: Session, request: ProbeRequest, qualification: Qualification) -> Plan:
        """List the tasks, and raise `AnarresError` for a policy that does not fit."""

    def attempt(
        self, session: Session, request: ProbeRequest, setup: Any, attempts: Sequence[Attempt]
    ) -> Sequence[Outcome]:
        """One shard's outcomes, in order, from fresh instances. Called from `--jobs` threads at once.

        On a `WorkerError` the core tries each attempt alone, and those that raise it again are invalid.
        So pass `timeout=request["arguments"]["timeout"]` to `session.call`, and let it raise.
        """


progress: ContextVar[Callable[[int], None]] = ContextVar("progress", default=lambda count: None)
"""`progress.get()(count)` tells the user that more attempts, or more checks, are done. It is optional."""


def failed(failure: str, ending: Ending = "failed") -> Outcome:
    return {"reward": None, "cost": None, "ending": ending, "failure": redacted(failure), "start": None}


def derived_seed(*parts: object) -> int:
    """A seed below 2**31 that follows from `parts` alone, on any machine."""
    import hashlib

    return int.from_bytes(hashlib.sha256("\0".join(map(str, parts)).encode()).digest()[:4], "big") >> 1


def at_least(minimum: int, at_most: int = 10**9) -> Callable[[str], int]:
    """An argument's `type`: a whole number within limits."""

    def whole_number(word: str) -> int:
        if not minimum <= int(word) <= at_most:
            raise argparse.ArgumentTypeError(f"must be from {minimum:,} to {at_most:,}, not {word}")
        return int(word)

    whole_number.__name__ = "whole number"  # argparse words its message with the name
    return whole_number


def number_within(least: float = -math.inf, most: float = math.inf) -> Callable[[str], float]:
    """An argument's `type`: a finite number within limits."""

    def number(word: str) -> float:
        if not (math.isfinite(float(word)) and least <= float(word) <= most):
            wanted = f"number from {least:g} to {most:g}" if math.isfinite(most) else "finite number"
            raise argparse.ArgumentTypeError(f"must be a {wanted}, not {word}")
        return float(word)

    return number
