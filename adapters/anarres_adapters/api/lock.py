"""The entries of a lock file, and the traces in them."""

from typing import Any, Literal, TypedDict

Entry = dict[str, Any]
"""The facts about one id, branch, task or demo.

Each format has keys of its own, and a committed file may have been edited, so rules check what they read. The
gate itself reads two keys: `trace`, and `packages` for the versions that the entry ran on.
"""
Entries = dict[str, Entry]

StoredEpisode = dict[str, int | str]
"""`seed`, `actions`, `ending`, and a line of tokens for each signal."""


class StoredScript(TypedDict):
    seed: int
    actions: str


class TraceConditions(TypedDict, total=False):
    global_random: Literal[True]
    """The environment draws from a global generator."""
    own_random: Literal[True]
    """It has unseeded generators of its own, which the trace seeds."""
    tolerance: float
    """Present where it is not the usual one."""


class TraceDetails(TypedDict, total=False):
    """Since version 2. Each is left out where it would be empty."""

    types: dict[str, str]
    """By signal, the shapes and dtypes that it had. A reward or an ending that is a scalar is left out."""
    reused: list[str]
    """The signals whose value the environment changed after it had returned it."""
    totals: dict[str, str]
    """For `action_mask` and each `info.KEY` that is compared, a line with a token for each episode."""


class Trace(TraceConditions, TraceDetails):
    version: int
    episodes: list[StoredEpisode]


class Untraced(TypedDict):
    """In place of a trace, for an environment that is not repeatable."""

    untraced: str


class Outcomes(TypedDict):
    """What the episodes of a trace reach."""

    kinds: list[str]
    """Each sign of reward and each ending, the latter also with the sign of its last reward."""
    rewards: list[str]
    """Each value, if they are few."""


class _Keeping(TypedDict, total=False):
    keep: Outcomes
    """Asks for a new trace with these same seeds and actions, unless they now reach less than this."""


class TracePlan(TraceConditions, _Keeping):
    """What it takes to replay a trace."""

    version: int
    """A trace is replayed as its own version recorded it."""
    episodes: list[StoredScript]
    totals: list[str]
    checksum: int
    """Of what the episodes gave. Only a replay that misses it is played again to test repeatability."""


class FailedEntry(TypedDict):
    """In place of an entry that could not be built. It is never written to a lock file."""

    error: str
    error_kind: Literal["missing", "bug", "unknown"]
    error_subject: str
    """The cause, such as what this machine lacks. Entries that share it make one finding."""


class Wrapper(TypedDict):
    name: str
    kwargs: dict[str, Any]


class EnvFacts(TypedDict):
    """What the entry of an environment with Gymnasium's interface holds, beside its format's own keys."""

    observation_space: dict[str, Any]
    action_space: dict[str, Any]
    reward_space: dict[str, Any]
    """Empty if it declares none. Lock files of 0.1.0 lack the key."""
    max_episode_steps: int | None
    reward_threshold: float | None
    nondeterministic: bool
    render_modes: list[str]
    wrappers: list[Wrapper]
