"""What a check reports. `checks.fold` turns these reports into check results and verdicts."""

from collections.abc import Iterable
from typing import Literal, NamedTuple

Status = Literal["pass", "fail", "unknown"]
Severity = Literal["error", "warning"]


class Problem(NamedTuple):
    """What one check found about one subject.

    It travels as a JSON list, and `Problem(*list)` rebuilds it. A worker redacts the texts before it sends
    one, since only that process knows which secrets users' code has read.
    """

    check_id: str
    message: str = ""
    """For the check's summary. An empty one is left out of it."""
    subject: str | None = None
    """A variant, task or demo; None for the source as a whole."""
    status: Status = "fail"
    """`unknown` if the check could not be made; `pass` to say that it was made and found nothing."""
    severity: Severity | None = None
    """None for the check's own."""
    kind: str = ""
    """The cause, if the check has several. A verdict gives it as its reason, or else the check's id."""
    detail: str | None = None
    """For the subject's verdict, such as the message with lines of a log; None for the message alone."""
    reproduction: str = ""
    """A command, a few lines of code or a sentence that shows the failure again."""


def passed(check_id: str, evidence: str = "", subject: str | None = None) -> Problem:
    return Problem(check_id, evidence, subject, "pass")


def not_run(
    check_ids: Iterable[str], why: str, subject: str | None = None, severity: Severity | None = "warning"
) -> list[Problem]:
    """Give `severity=None` where an earlier failure is the cause, so that each check keeps its own."""
    return [Problem(check_id, f"not run: {why}", subject, "unknown", severity) for check_id in check_ids]
