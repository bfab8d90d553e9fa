"""The options of `qualify` and `probe`: the words after `--`. Each common one is declared here, once.

A format lists the options that it takes, and the core parses them into a dict by `Option.name`, with
defaults filled in and JSON values. The TypedDicts here type those dicts; a format's own extend them.
"""

import argparse
import json
import math
from collections.abc import Callable, Sequence
from typing import Any, Literal, NamedTuple, TypedDict


class Option(NamedTuple):
    flag: str
    help: str
    type: Callable[[str], object] = str
    """Converts a word. `bool` makes the option a switch."""
    default: object = None
    metavar: str | None = None
    repeats: bool = False
    """It may be given several times, and its value is a list."""
    choices: Sequence[str] | None = None
    recorded: Literal["always", "if given", "never"] = "always"
    """When it is part of cache keys and of a measurement's contract.

    "if given" lets a format gain an option while its earlier records stay comparable.
    """
    forwarded: bool = False
    """A probe passes it on to the qualification that comes first, over the value in the settings."""
    identify: Callable[[Any], object] | None = None
    """Given all the options, what to record for this one in place of what its `type` implies."""

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


class PathName(str):
    """An option's `type`: the format gets an absolute path, and the contract the content's digest.

    The word `none` stays as it is.
    """


class CodeName(str):
    """An option's `type`: `MODULE:NAME`, found as a Python policy is. The format gets a `PolicySpec`."""


class PolicyName(str):
    """An option's `type`: anything that `--policy` takes. The format gets a `PolicySpec`."""


PolicyKindName = Literal["random", "noop", "python", "sb3", "onnx", "openai", "harbor"]


class _PolicySpec(TypedDict):
    name: str
    """As records and messages give it."""
    kind: PolicyKindName
    target: str
    """`MODULE:NAME`, a file's absolute path, a model or an agent; empty for a built-in policy."""
    root: str | None
    """The folder that a Python policy is imported from; None for an installed one."""


class PolicySpec(_PolicySpec, total=False):
    commit_root: str
    """For a Python policy at `git:COMMIT`: the project's root among that commit's files."""


def at_least(minimum: int, at_most: int = 10**9) -> Callable[[str], int]:
    """An option's `type`: a whole number within limits."""

    def whole_number(word: str) -> int:
        if not minimum <= int(word) <= at_most:
            raise argparse.ArgumentTypeError(f"must be from {minimum:,} to {at_most:,}, not {word}")
        return int(word)

    whole_number.__name__ = "whole number"  # argparse words its message with the name
    return whole_number


def number_within(least: float = -math.inf, most: float = math.inf) -> Callable[[str], float]:
    """An option's `type`: a finite number within limits."""

    def number(word: str) -> float:
        if not (math.isfinite(float(word)) and least <= float(word) <= most):
            wanted = f"number from {least:g} to {most:g}" if math.isfinite(most) else "finite number"
            raise argparse.ArgumentTypeError(f"must be a {wanted}, not {word}")
        return float(word)

    return number


def _seconds(word: str) -> float:
    try:
        if 0 < float(word) < 1e9:
            return float(word)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(f"must be a positive number of seconds, not {word}")


def _json_object(word: str) -> dict[str, Any]:
    try:
        value = json.loads(word)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise argparse.ArgumentTypeError("""must be a JSON object, such as '{"is_slippery": false}'""")
    return value


class RawArguments(TypedDict):
    """What a format gets that declares no options and parses the words itself."""

    words: list[str]


class RunOptions(TypedDict):
    """What every qualification and probe gets."""

    timeout: float
    timeout_is_given: bool
    """False when `timeout` comes from the settings."""
    jobs: int | None
    unchecked: list[str]
    """The settings' globs of ids that need not build on this machine."""


TIMEOUT = Option(
    "--timeout",
    "the longest wait for any progress (default: the `timeout` setting)",
    _seconds,
    metavar="SECONDS",
    forwarded=True,
)
JOBS = Option(
    "--jobs",
    "processes at once; it changes no result (default: one for each processor)",
    at_least(1, 256),
    metavar="N",
    recorded="never",
    forwarded=True,
)


class ProbeOptions(RunOptions):
    """What every probe gets."""

    tasks: int
    group_size: int
    max_steps: int | None
    """None asks for the environment's own limit."""
    seed: int


TASKS = Option(
    "--tasks", "how many tasks; unless you give this, a rare reward may draw more", at_least(1, 1_000_000), 64
)
GROUP_SIZE = Option("--group-size", "attempts at each task", at_least(1, 1_000_000), 4)
MAX_STEPS = Option(
    "--max-steps", "where an attempt is cut short (default: the environment's own limit)", at_least(1)
)
SEED = Option("--seed", "what all seeds derive from", at_least(0, 2**63 - 1), 0)


class QualifyOptions(RunOptions):
    waive: list[str]


WAIVE = Option("--waive", "make this check's failure a warning", metavar="CHECK", repeats=True)
"""A format sets `choices` to the checks that can be waived."""


class VariantOptions(TypedDict):
    """Which of a source's environments to make, and how."""

    variant: list[str]
    env_kwargs: dict[str, Any]
    wrapper: list[PolicySpec]


VARIANT = Option("--variant", "take only these ids or variants", metavar="GLOB", repeats=True, forwarded=True)
ENV_KWARGS = Option(
    "--env-kwargs", "keyword arguments for making each one", _json_object, {}, "JSON", forwarded=True
)
WRAPPER = Option(
    "--wrapper",
    "a class or function that wraps each environment, innermost first",
    CodeName,
    metavar="MODULE:NAME",
    repeats=True,
    forwarded=True,
)
VARIANT_OPTIONS = (VARIANT, ENV_KWARGS, WRAPPER)


class EpisodeOptions(TypedDict):
    """The episodes that qualify an environment."""

    oracle: PolicySpec | None
    reward_threshold: float | None
    episodes: int
    oracle_episodes: int
    max_steps: int | None
    seed: int


ORACLE = Option("--oracle", "a policy that should solve it", PolicyName, metavar="POLICY")


def episode_options(default_max_steps: str) -> tuple[Option, ...]:
    return (
        ORACLE,
        Option(
            "--reward-threshold",
            "the mean return that solves it (default: what the environment declares)",
            number_within(),
            metavar="RETURN",
        ),
        Option("--episodes", "episodes of random actions", at_least(1, 10_000), 4),
        Option("--oracle-episodes", "episodes of the oracle", at_least(1, 10_000), 20),
        MAX_STEPS._replace(
            help=f"where an episode that has not ended is given up (default: {default_max_steps})"
        ),
        SEED._replace(help="the first episode's seed", type=at_least(0)),
    )


class PolicyOptions(TypedDict):
    """How a checkpoint or a Python policy is run."""

    deterministic: bool
    vecnormalize: str | None
    execution_horizon: int | None


VECNORMALIZE = Option(
    "--vecnormalize",
    "the VecNormalize statistics that an sb3: or onnx: policy was trained with, or `none`",
    PathName,
    metavar="FILE",
)
EXECUTION_HORIZON = Option(
    "--execution-horizon",
    "actions taken from each chunk of a Python policy (default: its native_chunk, else 1)",
    at_least(1),
    metavar="N",
)
POLICY_OPTIONS = (
    Option("--deterministic", "take an sb3: policy's likeliest action, not a sample", bool, False),
    VECNORMALIZE,
    EXECUTION_HORIZON,
)


class ModelOptions(TypedDict):
    """How an `openai:` policy is asked."""

    temperature: float
    top_p: float
    top_k: int
    max_tokens: int
    retries: int


SAMPLING_OPTIONS = (
    Option("--temperature", "of an openai: policy", number_within(0, 2), 1.0),
    Option("--top-p", "of an openai: policy", number_within(0, 1), 1.0),
    Option("--top-k", "of an openai: policy; 0 is no limit", at_least(0), 0),
    Option("--max-tokens", "the longest answer of an openai: policy, thinking included", at_least(1), 32768),
)
MODEL_OPTIONS = (
    *SAMPLING_OPTIONS,
    Option("--retries", "more tries when the endpoint is busy or down", at_least(0, 10), 4, recorded="never"),
)
