"""Running one shard, so that a crash or a hang costs only the attempts that cause it."""

import math
import time
from collections.abc import Sequence
from typing import Any, cast

from anarres.errors import WorkerError
from anarres.runner.session import Session
from anarres_adapters.api.measuring import (
    Attempt,
    AttemptResult,
    Prober,
    ProbeRequest,
    Row,
    derived_seed,
    progress,
)
from anarres_adapters.envelope.portable import portable
from anarres_adapters.worker.failure import failed_attempt

# Each hang costs a whole timeout, so after this many the rest of the shard is given up.
_HANGS_IN_A_ROW = 3
_INVALID = ("non_finite", "failed")


def attempt_at(tasks: Sequence[dict[str, Any]], group_size: int, seed: int, position: int) -> Attempt:
    task, sample = tasks[position // group_size], position % group_size
    return {"task": task, "sample_index": sample, "seed": derived_seed(seed, task["task_id"], sample)}


def run(
    prober: Prober[ProbeRequest],
    session: Session,
    request: ProbeRequest,
    setup: Any,
    attempts: Sequence[Attempt],
) -> list[AttemptResult]:
    try:
        outcomes = list(prober.attempt(session, request, setup, attempts))
    except WorkerError as error:
        session.do_not_cache()
        return (
            [failed_attempt(str(error))]
            if len(attempts) == 1
            else _one_by_one(prober, session, request, setup, attempts)
        )
    if any(outcome["ending"] == "failed" for outcome in outcomes):
        session.do_not_cache()
    return outcomes


def _one_by_one(
    prober: Prober[ProbeRequest],
    session: Session,
    request: ProbeRequest,
    setup: Any,
    attempts: Sequence[Attempt],
) -> list[AttemptResult]:
    outcomes = [failed_attempt("not tried, since the attempts before it all hung")] * len(attempts)
    hangs = 0
    # By sample first, so that one task that hangs does not look like many in a row.
    for index in sorted(range(len(attempts)), key=lambda index: attempts[index]["sample_index"]):
        began = time.monotonic()
        try:
            (outcomes[index],) = prober.attempt(session, request, setup, [attempts[index]])
            hangs = 0
        except WorkerError as error:
            outcomes[index] = failed_attempt(str(error))
            hangs += time.monotonic() - began >= request["arguments"]["timeout"]
        progress.get()(1)
        if hangs == _HANGS_IN_A_ROW:
            break
    return outcomes


def row(task: dict[str, Any], sample_index: int, outcome: AttemptResult, root: str) -> Row:
    """A row of the attempts table. An invalid attempt has no reward, whatever its adapter says."""
    reward = outcome["reward"]
    valid = outcome["ending"] not in _INVALID and reward is not None and math.isfinite(reward)
    found = {
        "task_id": task["task_id"],
        "sample_index": sample_index,
        "infrastructure_valid": valid,
        **outcome,
    }
    if not valid:
        found["reward"] = None
    if outcome["failure"]:
        found["failure"] = without_paths(outcome["failure"], root)
    if "reset_seed" in task:
        found["reset_seed"] = task["reset_seed"]
    return cast(Row, found)


def without_paths(message: str, root: str) -> str:
    """Users' error messages name folders and addresses, which must not change a record's digest."""
    return portable(message.replace(f"{root}/", ""))
