"""What a run of the gate came to."""

from collections.abc import Sequence
from typing import NamedTuple

from anarres.finding import Finding


class Outcome(NamedTuple):
    findings: list[Finding]
    checked: int = 0
    """How many environments and policies were looked at."""
    cached: int = 0
    """How many of those had not changed since their last check."""
    written: Sequence[str] = ()
    """The snapshot files that were written."""


def is_ok(findings: Sequence[Finding]) -> bool:
    return all(finding.severity == "info" for finding in findings)


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(
        [finding for outcome in outcomes for finding in outcome.findings],
        sum(outcome.checked for outcome in outcomes),
        sum(outcome.cached for outcome in outcomes),
        [path for outcome in outcomes for path in outcome.written],
    )
