"""Environment records: the record of a grouped probe or a probe run."""

import hashlib
import math
from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import Field, model_validator

from anarres.common.canonical import sort_keys, to_json
from anarres.common.schema import Closed, Text
from anarres.errors import AnarresError
from anarres.measure.records.fields import MAX_COUNT, Count, Digest, NotNegative, Positive, unique
from anarres.measure.records.grouped import STATUS_BY_REASON, Identity, ProbeContract, ProbeGroups

Status = Literal["admitted", "reserve", "repair", "quarantine"]
_MEASURED = ("admitted", "reserve")
_GROUPS_AT_ONCE = 4096


class Coordinates(Closed):
    total_admitted_advantage_mass: NotNegative
    generated_action_tokens: Positive
    prompt_count: Positive
    rho_per_million_tokens: NotNegative
    effective_coverage: Annotated[float, Field(ge=0, le=1)]


class GroupStatus(Closed):
    task_id: Text
    status: Status
    reason: Text


class EnvironmentRecord(Identity):
    schema_version: Literal["anarres.environment-manifest.v1"]
    probe_contract: ProbeContract
    status_counts: dict[Status, Count]
    coordinates: Coordinates
    groups: Annotated[list[GroupStatus], Field(min_length=1), unique("task_id")]
    input_digest: Digest
    manifest_digest: Digest

    @model_validator(mode="after")
    def _follows_from_the_groups(self) -> "EnvironmentRecord":
        counts = _counts(group.status for group in self.groups)
        agrees = {
            "status_counts": self.status_counts == counts,
            "coordinates.prompt_count": self.coordinates.prompt_count
            == sum(counts.get(status, 0) for status in _MEASURED),
            "groups[].status": all(STATUS_BY_REASON.get(g.reason) == g.status for g in self.groups),
        }
        for key, holds in agrees.items():
            if not holds:
                raise ValueError(f"`{key}` does not follow from the groups. Run `anarres measure` again.")
        return self


def status_counts(probe: ProbeGroups) -> dict[str, int]:
    return _counts(map(STATUS_BY_REASON.__getitem__, probe.reasons))


def group_statuses(probe: ProbeGroups) -> list[dict[str, str]]:
    return [
        {"task_id": task_id, "status": STATUS_BY_REASON[reason], "reason": reason}
        for task_id, reason in zip(probe.task_ids, probe.reasons, strict=True)
    ]


def make_environment_record(probe: ProbeGroups, place: str) -> dict[str, Any]:
    record = {
        "schema_version": "anarres.environment-manifest.v1",
        **probe.identity,
        "probe_contract": probe.contract.model_dump(),
        "status_counts": status_counts(probe),
        "coordinates": _coordinates(probe, place),
        "groups": group_statuses(probe),
        "input_digest": probe.input_digest,
    }
    return {**record, "manifest_digest": manifest_digest(record)}


def manifest_digest(record: dict[str, Any]) -> str:
    """What `canonical.digest` gives, without making a sorted copy of what may be millions of groups."""
    before, key, after = to_json(sort_keys({**record, "groups": []})).partition(b'"groups":[')
    hashed, groups = hashlib.sha256(before + key), record["groups"]
    for start in range(0, len(groups), _GROUPS_AT_ONCE):
        batch = [
            {"reason": group["reason"], "status": group["status"], "task_id": group["task_id"]}
            for group in groups[start : start + _GROUPS_AT_ONCE]
        ]
        hashed.update((b"," if start else b"") + to_json(batch)[1:-1])
    hashed.update(after)
    return "sha256:" + hashed.hexdigest()


def _counts(statuses: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(statuses).items()))


def _coordinates(probe: ProbeGroups, place: str) -> dict[str, Any]:
    count, tokens, mass, squares = 0, 0, 0.0, 0.0
    # A plain loop, because the format adds from left to right and `sum` on Python 3.12 does not.
    for reason, group_mass, group_tokens in zip(probe.reasons, probe.masses, probe.tokens, strict=True):
        if STATUS_BY_REASON[reason] in _MEASURED:
            count += 1
            tokens += group_tokens
            mass += group_mass
            squares += group_mass * group_mass
    if not count:
        raise AnarresError(
            f"{place}: no group is admitted or in reserve, so there is nothing to measure. "
            "Run `anarres qualify` on it to see why."
        )
    if not math.isfinite(mass * mass) or tokens > MAX_COUNT:
        raise AnarresError(f"{place}: the total of the masses or tokens overflows 64 bits. Scale them down.")
    return {
        "total_admitted_advantage_mass": mass,
        "generated_action_tokens": tokens,
        "prompt_count": count,
        "rho_per_million_tokens": 1e6 * mass / tokens,
        "effective_coverage": min(1.0, mass * mass / squares / count) if squares else 0.0,
    }
