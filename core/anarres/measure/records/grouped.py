"""Grouped probes, and the status of each group."""

from typing import Annotated, Any, NamedTuple

from pydantic import Field

from anarres.common.canonical import digest
from anarres.common.schema import Closed, Text, validated
from anarres.measure.records.fields import MAX_COUNT, NotNegative, Positive, unique

# A group has the first reason that applies to it.
STATUS_BY_REASON = {
    "infrastructure_invalid": "repair",
    "oracle_failed": "quarantine",
    "noop_accepted": "quarantine",
    "missing_rewards": "repair",
    "zero_reward_variance": "reserve",
    "mixed_valid_group": "admitted",
}
GroupSize = Annotated[int, Field(ge=2, le=MAX_COUNT)]


class Identity(Closed):
    environment_id: Text
    policy_id: Text
    policy_revision: Text
    source_license: Text
    source_revision: Text
    source_uri: Text


class ProbeContract(Closed):
    group_size: GroupSize
    views: Positive
    temperature: NotNegative
    max_new_tokens: Positive


class Group(Closed):
    task_id: Text
    oracle_passed: bool
    noop_passed: bool
    infrastructure_valid: bool
    rewards: list[float]
    admitted_advantage_mass: NotNegative
    generated_action_tokens: Positive


class GroupedProbe(Identity):
    probe_contract: ProbeContract
    groups: Annotated[list[Group], Field(min_length=1), unique("task_id")]


class ProbeGroups(NamedTuple):
    """A grouped probe or a probe run, summed by task. The lists have one entry per group."""

    identity: dict[str, str]
    contract: ProbeContract
    input_digest: str
    task_ids: list[str]
    reasons: list[str]
    masses: list[float]
    tokens: list[int]


def reason(valid: bool, oracle_passed: bool, noop_passed: bool, rewarded: bool, mixed: bool) -> str:
    if not valid:
        return "infrastructure_invalid"
    if not oracle_passed:
        return "oracle_failed"
    if noop_passed:
        return "noop_accepted"
    if not rewarded:
        return "missing_rewards"
    return "mixed_valid_group" if mixed else "zero_reward_variance"


def identity_of(model: Identity) -> dict[str, str]:
    return {key: getattr(model, key) for key in Identity.model_fields}


def read_grouped_probe(parsed: dict[str, Any], place: str) -> ProbeGroups:
    probe = validated(GroupedProbe, parsed, place)
    return ProbeGroups(
        identity_of(probe),
        probe.probe_contract,
        digest(parsed),
        [group.task_id for group in probe.groups],
        [_reason_of(group) for group in probe.groups],
        [group.admitted_advantage_mass for group in probe.groups],
        [group.generated_action_tokens for group in probe.groups],
    )


def _reason_of(group: Group) -> str:
    distinct = len(set(group.rewards))
    return reason(
        group.infrastructure_valid, group.oracle_passed, group.noop_passed, distinct > 0, distinct > 1
    )
