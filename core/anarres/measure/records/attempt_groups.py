"""A probe run's attempts by task and index: the rules for a whole task, and their `attempts_sha256`."""

import hashlib
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from anarres.common.canonical import to_json
from anarres.common.files import MIB, shown
from anarres.common.schema import quoted
from anarres.common.threads import streamed
from anarres.errors import AnarresError
from anarres.measure.records.attempt_lines import ATTEMPT_VERSION


class Groups(NamedTuple):
    """Each array has a row for each task, in byte order of their ids, and a column for each sample."""

    task_ids: list[str]
    rewards: np.ndarray
    """NaN where the file has null."""
    admitted: np.ndarray
    tokens: np.ndarray
    oracle_passed: np.ndarray
    noop_passed: np.ndarray
    valid: np.ndarray


def arrange(attempts: pa.Table, group_size: int, path: Path) -> Groups:
    encoded = attempts["task_id"].dictionary_encode().combine_chunks()
    by_id = pc.sort_indices(encoded.dictionary).to_numpy().astype(np.intp)
    task_ids = encoded.dictionary.take(by_id).to_pylist()
    ranks = np.empty_like(by_id)
    ranks[by_id] = np.arange(len(by_id))
    tasks = ranks[encoded.indices.to_numpy()]

    rows = _rows(tasks, attempts["sample_index"].to_numpy(), len(task_ids), group_size)
    if rows is None:
        raise _wrong_indices(attempts, tasks, group_size, path)

    def column(name: str) -> np.ndarray:
        arranged: np.ndarray = attempts[name].to_numpy()[rows]
        return arranged

    def per_task(name: str) -> np.ndarray:
        results = column(name)
        unlike = results != results[:, :1]
        if unlike.any():
            task, sample = np.argwhere(unlike)[0]
            first, other = (attempts["line"][rows[task, index]] for index in (0, sample))
            raise AnarresError(
                f"{shown(path)}:{other}: `{name}` differs from line {first}, in the same task "
                f"{quoted(task_ids[task])}. Give all of a task's attempts the same result."
            )
        return results

    return Groups(
        task_ids,
        rewards=column("reward"),
        admitted=column("loss_admitted"),
        tokens=column("generated_action_tokens"),
        oracle_passed=per_task("oracle_passed"),
        noop_passed=per_task("noop_passed"),
        valid=column("infrastructure_valid"),
    )


def _rows(tasks: np.ndarray, samples: np.ndarray, task_count: int, group_size: int) -> np.ndarray | None:
    """The row of each task and sample, found without sorting. None unless each has exactly one."""
    if len(tasks) != task_count * group_size or int(samples.max()) >= group_size:
        return None
    rows = np.full(len(tasks), -1)
    rows[tasks * group_size + samples.astype(np.intp)] = np.arange(len(tasks))
    return rows.reshape(task_count, group_size) if rows.min() >= 0 else None


def _wrong_indices(attempts: pa.Table, tasks: np.ndarray, group_size: int, path: Path) -> AnarresError:
    samples = attempts["sample_index"].to_numpy()
    order = np.lexsort((samples, tasks))
    repeats = np.flatnonzero((np.diff(tasks[order]) == 0) & (np.diff(samples[order]) == 0))
    if int(samples.max()) >= group_size:
        row = np.argmax(samples >= group_size)
        cause = f"has the `sample_index` {samples[row]}"
    elif len(repeats):
        earlier, row = order[repeats[0]], order[repeats[0] + 1]
        cause = f"repeats the `sample_index` {samples[row]} of line {attempts['line'][earlier]}"
    else:
        own = tasks == np.argmax(np.bincount(tasks) < group_size)
        row, present = np.argmax(own), set(samples[own].tolist())
        cause = f"lacks the `sample_index` {next(i for i in range(group_size) if i not in present)}"
    return AnarresError(
        f"{shown(path)}:{attempts['line'][row]}: the task {quoted(attempts['task_id'][row].as_py())} "
        f"{cause}. As `group_size` is {group_size}, give each task exactly the indices 0 to {group_size - 1}."
    )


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
