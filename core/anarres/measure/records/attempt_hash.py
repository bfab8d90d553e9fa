"""A probe run's `attempts_sha256`: every attempt spelled as one canonical line, by task and then index."""

import hashlib
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anarres.common.canonical import to_json
from anarres.common.files import MIB
from anarres.measure.records.attempt import ATTEMPT_VERSION
from anarres.measure.records.attempt_groups import Groups
from anarres.measure.records.streaming import streamed

BATCH_BYTES = 4 * MIB

_LINE_BYTES = 220  # about, without the task id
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
    hashed = hashlib.sha256()
    for lines in streamed(lambda batch: _canonical_lines(groups, batch), _batches(groups)):
        hashed.update(lines)
    return "sha256:" + hashed.hexdigest()


def _batches(groups: Groups) -> list[slice]:
    """Runs of attempts whose lines come to about `BATCH_BYTES`, however the lengths of the ids vary."""
    size = groups.rewards.shape[1]
    bytes_before = size * np.cumsum([0, *(_LINE_BYTES + len(id) for id in groups.task_ids)])
    attempts_before = size * np.arange(len(bytes_before))
    starts = np.interp(np.arange(0, bytes_before[-1], BATCH_BYTES), bytes_before, attempts_before)
    cuts = sorted({*map(int, starts), groups.rewards.size})
    return [slice(start, stop) for start, stop in pairwise(cuts)]


def _canonical_lines(groups: Groups, batch: slice) -> pa.Buffer:
    def part(column: np.ndarray) -> np.ndarray:
        return column.ravel()[batch]

    tasks, samples = np.divmod(np.arange(batch.start, batch.stop), groups.rewards.shape[1])
    # By their bits, so that -0.0 and 0.0 stay apart. NaN is spelled null.
    rewards = pa.array(part(groups.rewards).view(np.int64)).dictionary_encode()
    ending = 4 * part(groups.oracle_passed) + 2 * part(groups.noop_passed) + part(groups.valid)
    lines = pc.binary_join_element_wise(
        _OPENING,
        _spelled(groups.task_ids[tasks[0] : tasks[-1] + 1]).take(tasks - tasks[0]),
        '"sample_index":',
        pa.array(samples).cast(pa.string()),
        ',"reward":',
        _spelled(rewards.dictionary.to_numpy().view(np.float64).tolist()).take(rewards.indices),
        pa.array(_MIDDLES).take(part(groups.admitted).astype(np.int8)),
        pa.array(part(groups.tokens)).cast(pa.string()),
        pa.array(_ENDINGS).take(ending),
        "",
    )
    return lines.buffers()[2][: pc.sum(pc.binary_length(lines)).as_py()]


def _spelled(values: list[Any]) -> pa.Array:
    """Each value as canonical JSON and a comma. An indented list has just that on each line but its last."""
    lines = pc.split_pattern(pa.array([to_json([*values, None], indent=0)], pa.string()), "\n").flatten()
    return lines[1 : len(values) + 1]
