"""One line of `attempts.jsonl`. The fast reader sends every line that it doubts here, to be judged."""

from pathlib import Path
from typing import Literal

from pydantic import model_validator

from anarres.common.files import parse_json, shown
from anarres.common.schema import Closed, Text, validated
from anarres.errors import AnarresError
from anarres.measure.records.fields import Count

ATTEMPT_VERSION = "anarres.probe-attempt.v1"


class Attempt(Closed):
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
    def _failure_is_not_a_result(self) -> "Attempt":
        if self.infrastructure_valid and self.reward is None:
            raise ValueError(
                "a valid attempt has no `reward`. Give one, or set `infrastructure_valid` to false."
            )
        if self.loss_admitted and not self.infrastructure_valid:
            raise ValueError("an invalid attempt is admitted to the loss. Set `loss_admitted` to false.")
        return self


def judge_line(content: bytes, path: Path, line: int) -> None:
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
    validated(Attempt, parse_json(text, path, line), place)
