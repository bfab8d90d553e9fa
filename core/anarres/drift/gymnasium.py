"""Drift in the lock entry of an environment with Gymnasium's interface: an id, a branch or a variant."""

import itertools
import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from typing import Any

from anarres.drift import spaces, traces
from anarres.drift.rule import EntryRule, Rule
from anarres.drift.values import arrow, details, differing_keys, show
from anarres.finding import Change

KWARG_CHANGED = Rule("kwarg-changed", "breaking", "a registered keyword argument or a default changed")
KWARG_REMOVED = Rule("kwarg-removed", "breaking", "a keyword argument is gone")
STEP_LIMIT = Rule("step-limit", "behavior", "`max_episode_steps` changed")
THRESHOLD = Rule("reward-threshold", "behavior", "the return that counts as solving it changed")
WRAPPERS = Rule("wrappers", "behavior", "its wrappers, their order or their arguments changed")
NONDETERMINISTIC = Rule("nondeterministic", "behavior", "the `nondeterministic` flag changed")
KWARG_ADDED = Rule("kwarg-added", "compatible", "a keyword argument is new")
RULES = (KWARG_CHANGED, KWARG_REMOVED, STEP_LIMIT, THRESHOLD, WRAPPERS, NONDETERMINISTIC, KWARG_ADDED)


def _scalar(rule: Rule, subject: str) -> EntryRule:
    return lambda old, new: [rule.change(f"{subject}: {arrow(old, new)}")]


def _kwargs(old: dict[str, Any] | None, new: dict[str, Any] | None) -> Iterator[Change]:
    old, new = old or {}, new or {}
    for name in differing_keys(old, new):
        if name not in new:
            yield KWARG_REMOVED.change(f"argument `{name}`: removed")
        elif name not in old:
            yield KWARG_ADDED.change(f"argument `{name}`: added, with the value {show(new[name])}")
        else:
            yield KWARG_CHANGED.change(f"argument `{name}`: {details(old[name], new[name])}")


def _wrappers(old: list[dict[str, Any]], new: list[dict[str, Any]]) -> Iterator[Change]:
    was, now = (", ".join(wrapper["name"] for wrapper in side) or "none" for side in (old, new))
    if was != now:
        yield WRAPPERS.change(f"wrappers: {was} → {now}")
        return
    for before, after in zip(old, new, strict=True):
        if differing_keys(before, after):
            yield WRAPPERS.change(f"wrapper `{after['name']}`: {details(before['kwargs'], after['kwargs'])}")


ENTRY_RULES: dict[str, EntryRule] = {
    **{key: partial(spaces.compare_spaces, key) for key in spaces.BY_KEY},
    "kwargs": _kwargs,
    "max_episode_steps": _scalar(STEP_LIMIT, "step limit"),
    "reward_threshold": _scalar(THRESHOLD, "reward threshold"),
    "nondeterministic": _scalar(NONDETERMINISTIC, "nondeterministic"),
    "wrappers": _wrappers,
    **traces.ENTRY_RULES,
}

EFFECTS = {
    spaces.ACTION: (traces.OBSERVATION, traces.REWARD, traces.ENDING, traces.INCOMPARABLE),
    spaces.OBSERVATION: (traces.OBSERVATION,),
    STEP_LIMIT: (traces.ENDING,),
}


def next_version(ids: Sequence[str], taken: Container[str]) -> str:
    """Gymnasium's convention: an id never changes its meaning."""
    match = re.fullmatch(r"(.+)-v(\d{1,9})", ids[0])
    if match is None:
        return "If others use it, give it a new `-vN` and leave the old one as it was."
    later = (f"{match[1]}-v{version}" for version in itertools.count(int(match[2]) + 1))
    successor = f"`{next(name for name in later if name not in taken)}`"
    if len(ids) == 1:
        return f"If others use it, register the change as {successor} and leave this id as it was."
    return f"If others use them, register new versions, such as {successor}, and leave these as they were."
