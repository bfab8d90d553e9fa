"""Probe runs: a folder of single attempts, read into the same groups as a grouped probe."""

from itertools import product
from pathlib import Path
from typing import Literal

import numpy as np
import pyarrow as pa

from anarres.common.canonical import digest
from anarres.common.files import shown
from anarres.common.schema import Closed, quoted, validated
from anarres.errors import AnarresError
from anarres.measure.records.attempt_groups import Groups, arrange, attempts_sha256
from anarres.measure.records.attempt_lines import read_attempt_lines
from anarres.measure.records.fields import NotNegative, Positive
from anarres.measure.records.grouped import (
    GroupSize,
    Identity,
    ProbeContract,
    ProbeGroups,
    identity_of,
    reason,
)
from anarres.measure.records.kinds import ATTEMPT_LINES_FILE, Document


class RunContract(Closed):
    group_size: GroupSize
    temperature: NotNegative
    max_new_tokens: Positive
    advantage_estimator: Literal["leave-one-out-unnormalized"]


class ProbeRun(Identity):
    schema_version: Literal["anarres.probe-run.v1"]
    probe_contract: RunContract


def read_probe_run(document: Document) -> ProbeGroups:
    run = validated(ProbeRun, document.parsed, shown(document.path))
    path = document.path.with_name(ATTEMPT_LINES_FILE)
    groups = arrange(read_attempt_lines(path), run.probe_contract.group_size, path)
    pa.default_memory_pool().release_unused()  # the record is built with another allocator
    valid = np.logical_and.reduce(groups.valid, axis=1)
    masses, tokens = _masses(groups, valid, path), _tokens(groups, path)
    covered = {
        "schema_version": run.schema_version,
        "metadata": document.parsed,
        "attempt_count": groups.rewards.size,
        "attempts_sha256": attempts_sha256(groups),
    }
    contract = ProbeContract(views=1, **run.probe_contract.model_dump(exclude={"advantage_estimator"}))
    reasons = _reasons(groups, valid)
    return ProbeGroups(identity_of(run), contract, digest(covered), groups.task_ids, reasons, masses, tokens)


def _reasons(groups: Groups, valid: np.ndarray) -> list[str]:
    mixed = (groups.rewards != groups.rewards[:, :1]).any(axis=1)
    # Each of the sixteen cases is decided once. A valid attempt always has a reward.
    cases = [reason(v, oracle, noop, True, m) for v, oracle, noop, m in product((False, True), repeat=4)]
    case = 8 * valid + 4 * groups.oracle_passed[:, 0] + 2 * groups.noop_passed[:, 0] + mixed
    reasons: list[str] = np.array(cases, object)[case].tolist()
    return reasons


@np.errstate(all="ignore")
def _masses(groups: Groups, valid: np.ndarray, path: Path) -> list[float]:
    """`cumsum` adds from left to right, as the format does and `sum` does not."""
    rewards = groups.rewards
    others = (np.cumsum(rewards, axis=1)[:, -1:] - rewards) / (rewards.shape[1] - 1)
    advantages = np.where(groups.admitted, np.abs(rewards - others), 0.0)
    masses = np.where(valid, np.cumsum(advantages, axis=1)[:, -1], 0.0)
    _refuse(~np.isfinite(masses), groups, path, "has rewards whose sum overflows. Scale them down.")
    found: list[float] = masses.tolist()
    return found


def _tokens(groups: Groups, path: Path) -> list[int]:
    rough = groups.tokens.sum(axis=1, dtype=np.float64)
    _refuse(
        rough >= 2.0**64, groups, path, "has more `generated_action_tokens` than 64 bits hold. Correct them."
    )
    _refuse(rough == 0, groups, path, "has no `generated_action_tokens` in any attempt. Give it at least 1.")
    found: list[int] = groups.tokens.sum(axis=1).tolist()
    return found


def _refuse(faulty: np.ndarray, groups: Groups, path: Path, cause: str) -> None:
    if faulty.any():
        raise AnarresError(f"{shown(path)}: the task {quoted(groups.task_ids[faulty.argmax()])} {cause}")
