"""A probe run's `attempts_sha256`: every attempt spelled as one canonical line, by task and then index."""

import hashlib
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anarres.canonical import to_json
from anarres.records.attempt import ATTEMPT_VERSION
from anarres.records.attempt_groups import Groups
from anarres.records.streaming import streamed

BATCH_ATTEMPTS = 16_384

_WORDS = ("false", "true")
_OPENING = f'{{"schema_version":"{ATTEMPT_VERSION}","task_id":'
_MIDDLES = [f'"loss_admitted":{admitted},"generated_action_tokens":' for admitted in _WORDS]
_ENDINGS = [
    f',"oracle_passed":{oracle},"noop_passed":{noop},"infrastructure_valid":{valid}}}\n'
    for oracle in _WORDS
    for noop in _WORDS
    for valid in _WORDS
]


def attempts_sha256(groups: Groups) -> str:
    task_count, group_size = groups.rewards.shape
    step = max(1, BATCH_ATTEMPTS // group_size)
    batches = (
        Groups._make(field[start : start + step] for field in groups) for start in range(0, task_count, step)
    )
    hashed = hashlib.sha256()
    for lines in streamed(_canonical_lines, batches):
        hashed.update(lines)
    return "sha256:" + hashed.hexdigest()


def _canonical_lines(groups: Groups) -> pa.Buffer:
    tasks, samples = np.indices(groups.rewards.shape).reshape(2, -1)
    # By their bits, so that -0.0 and 0.0 stay apart. NaN is spelled null.
    rewards = pa.array(groups.rewards.ravel().view(np.int64)).dictionary_encode()
    ending = 4 * groups.oracle_passed + 2 * groups.noop_passed + groups.valid
    lines = pc.binary_join_element_wise(
        _OPENING,
        _spelled(groups.task_ids).take(tasks),
        pa.array([f'"sample_index":{index},"reward":' for index in range(groups.rewards.shape[1])]).take(
            samples
        ),
        _spelled(rewards.dictionary.to_numpy().view(np.float64).tolist()).take(rewards.indices),
        pa.array(_MIDDLES).take(groups.admitted.ravel().astype(np.int8)),
        pa.array(groups.tokens.ravel()).cast(pa.string()),
        pa.array(_ENDINGS).take(ending.ravel()),
        "",
    )
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _spelled(values: list[Any]) -> pa.Array:
    """Each value as canonical JSON and a comma. An indented list has just that on each line but its last."""
    lines = pc.split_pattern(pa.array([to_json([*values, None], indent=0)], pa.string()), "\n").flatten()
    return lines[1 : len(values) + 1]
