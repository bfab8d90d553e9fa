"""Reading `attempts.jsonl` with Arrow, as strictly as the format demands.

Arrow refuses bad syntax, wrong types, and unknown or repeated keys, but cannot say on which line. It takes a
missing key for null and ignores where lines end. So each block is also checked a column at a time,
and the lines in doubt go to `validate_line`.
"""

import codecs
import re
from bisect import bisect_left
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.json as pj
from pydantic import model_validator

from anarres.common.files import MIB, parse_json, refuse_unless_within, shown
from anarres.common.schema import Closed, Text, validated
from anarres.common.threads import streamed
from anarres.errors import AnarresError
from anarres.measure.records.fields import Count

ATTEMPT_VERSION = "anarres.probe-attempt.v1"


class AttemptLine(Closed):
    schema_version: Literal["anarres.probe-attempt.v1"]
    task_id: Text
    sample_index: Count
    reward: float | None
    loss_admitted: bool
    generated_action_tokens: Count
    oracle_passed: bool
    noop_passed: bool
    infrastructure_valid: bool

    @model_validator(mode="after")
    def _failure_is_not_a_result(self) -> "AttemptLine":
        if self.infrastructure_valid and self.reward is None:
            raise ValueError(
                "a valid attempt has no `reward`. Give one, or set `infrastructure_valid` to false."
            )
        if self.loss_admitted and not self.infrastructure_valid:
            raise ValueError("an invalid attempt is admitted to the loss. Set `loss_admitted` to false.")
        return self


def validate_line(content: bytes, path: Path, line: int) -> None:
    """Raise the error that says what is wrong with this line, if anything is."""
    place = f"{shown(path)}:{line}"
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise AnarresError(f"{place}: not UTF-8 text. Save the file as UTF-8.") from None
    if "\0" in text:
        raise AnarresError(f"{place}: holds NUL bytes, as UTF-16 does. Save the file as UTF-8.")
    if "}\r{" in text:
        raise AnarresError(f"{place}: lines end in CR alone. Save the file with LF or CRLF line endings.")
    if text in ("{", "[") or text.endswith(",") or (text.startswith("[") and line == 1):
        raise AnarresError(
            f"{place}: not JSON Lines. Write each attempt as one whole object on its own line."
        )
    validated(AttemptLine, parse_json(text, path, line), place)


MAX_FILE_BYTES = 8192 * MIB
MAX_LINE_BYTES = MIB
BLOCK_BYTES = 2 * MIB

_SCHEMA = pa.schema(
    {
        "schema_version": pa.string(),
        "task_id": pa.large_string(),
        "sample_index": pa.uint64(),
        "reward": pa.float64(),
        "loss_admitted": pa.bool_(),
        "generated_action_tokens": pa.uint64(),
        "oracle_passed": pa.bool_(),
        "noop_passed": pa.bool_(),
        "infrastructure_valid": pa.bool_(),
    }
)
_STRICT = pj.ParseOptions(explicit_schema=_SCHEMA, unexpected_field_behavior="error")
_SPACE = " \t\r\n"
# Inside a string a quote is escaped, so this can match nothing but the key itself.
_NULL_REWARD = r'[{,]\s*"reward"\s*:\s*null'


class _Block(NamedTuple):
    """Whole lines of the file."""

    content: bytes
    first_line: int
    ends: np.ndarray
    """The offset just past each line."""


def read_attempt_lines(path: Path) -> pa.Table:
    """The attempts in the file's order, each valid on its own, and with its `line`."""
    if not path.exists():
        raise AnarresError(f"{shown(path)} is missing. A probe run needs it beside probe.json.")
    refuse_unless_within(path, MAX_FILE_BYTES)
    tables = [table for table in streamed(lambda block: _read(block, path), _blocks(path)) if table]
    if not tables:
        raise AnarresError(f"{shown(path)}: holds no attempts. Run the probe again.")
    return pa.concat_tables(tables)


def _blocks(path: Path) -> Iterator[_Block]:
    line = 1
    with path.open("rb") as file:
        if file.read(len(codecs.BOM_UTF8)) != codecs.BOM_UTF8:
            file.seek(0)
        while content := file.read(BLOCK_BYTES) + file.readline(MAX_LINE_BYTES + 1):
            ends = np.flatnonzero(np.frombuffer(content, np.uint8) == ord("\n")) + 1
            if not content.endswith(b"\n"):
                ends = np.append(ends, len(content))
            yield _Block(content, line, ends)
            line += len(ends)


def _read(block: _Block, path: Path) -> pa.Table | None:
    lines, numbers = _lines(block, path)
    if not len(lines):
        return None

    def judge(rows: Iterable[int]) -> None:
        for row in rows:
            validate_line(lines[row].as_buffer().to_pybytes(), path, int(numbers[row]))

    try:
        table = _parse(block.content, lines)
    except pa.ArrowInvalid as error:
        bad = bisect_left(range(len(lines) - 1), True, key=lambda row: _unreadable(lines[: row + 1]))
        judge(range(bad + 1))
        # Arrow is the stricter in a few corners, such as -0 for a count.
        cause = re.sub(r" in row \d+", "", str(error))
        raise AnarresError(f"{shown(path)}:{numbers[bad]}: cannot be read ({cause}). Correct it.") from None
    judge(pc.indices_nonzero(_doubtful(table, lines)).to_pylist())
    return table.drop_columns("schema_version").append_column("line", pa.array(numbers))


def _lines(block: _Block, path: Path) -> tuple[pa.Array, np.ndarray]:
    """The lines that are not blank, trimmed, and their numbers."""
    offsets = np.concatenate([[0], block.ends]).astype(np.int32)
    too_long = np.flatnonzero(np.diff(offsets) > MAX_LINE_BYTES)
    if len(too_long):
        raise AnarresError(
            f"{shown(path)}:{block.first_line + too_long[0]}: longer than the limit of "
            f"{MAX_LINE_BYTES // MIB} MiB. Write one attempt a line, and end lines with LF or CRLF."
        )
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(block.content)]
    lines = pc.ascii_trim(pa.Array.from_buffers(pa.string(), len(block.ends), buffers), _SPACE)
    filled = np.flatnonzero(pc.binary_length(lines).to_numpy())
    return lines if len(filled) == len(lines) else lines.take(filled), filled + block.first_line


def _parse(content: bytes, lines: pa.Array) -> pa.Table:
    """One row a line. No object here nests, so if every line closes one, equal counts mean one on each."""
    lines.validate(full=True)  # not every Arrow version's parser checks UTF-8
    if not pc.all(pc.and_(pc.starts_with(lines, "{"), pc.ends_with(lines, "}"))).as_py():
        raise pa.ArrowInvalid("a line is not one object")
    whole = pj.ReadOptions(use_threads=False, block_size=len(content) + 1)
    table = pj.read_json(pa.BufferReader(content), whole, _STRICT)
    if table.num_rows != len(lines):
        raise pa.ArrowInvalid("a line holds several objects")
    return table


def _unreadable(lines: pa.Array) -> bool:
    try:
        _parse(b"\n".join(lines.view(pa.binary()).to_pylist()), lines)
    except pa.ArrowInvalid:
        return True
    return False


def _doubtful(table: pa.Table, lines: pa.Array) -> pa.ChunkedArray:
    """True for every row that `AttemptLine` would refuse, and for few others."""
    valid, reward = table["infrastructure_valid"], table["reward"]
    stated_null = pc.and_not(pc.is_null(reward), pc.fill_null(valid, True)).combine_chunks()
    if stated_null.true_count:
        stated = pc.match_substring_regex(lines.filter(stated_null), _NULL_REWARD)
        stated_null = pc.replace_with_mask(stated_null, stated_null, stated)
    demands = [
        pc.equal(table["schema_version"], ATTEMPT_VERSION),
        pc.greater(pc.binary_length(pc.utf8_ltrim_whitespace(table["task_id"])), 0),
        pc.or_kleene(pc.is_finite(reward), stated_null),
        pc.or_(valid, pc.invert(table["loss_admitted"])),
        *(pc.is_valid(table[key]) for key in _SCHEMA.names if key != "reward" and table[key].null_count),
    ]
    return pc.invert(pc.fill_null(reduce(pc.and_, demands), False))
