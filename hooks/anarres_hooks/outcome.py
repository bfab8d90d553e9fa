"""What a run of the gate came to."""

from collections.abc import Sequence
from typing import NamedTuple

from anarres.gate.finding import SEVERITIES, Finding, Severity

FAIL_ON: tuple[Severity, ...] = ("breaking", "behavior", "compatible")


class Outcome(NamedTuple):
    findings: Sequence[Finding]
    checked: int = 0
    """How many environments and policies were looked at."""
    cached: int = 0
    """How many of those had not changed since their last check."""
    written: Sequence[str] = ()
    """The snapshot files that were written or removed, from the working directory."""
    accepted: Sequence[Finding] = ()
    """What the snapshots have approved since the base."""
    unstaged: Sequence[str] = ()
    """After `accept`: what a commit needs for its snapshots to hold, and git's index lacks."""
    is_partly_staged: bool = False
    """Whether some edits to an environment are staged and others not."""

    def refused(self, fail_on: Severity | None) -> list[Finding]:
        """The accepted changes that are as grave as `fail_on`, or more."""
        grave = SEVERITIES[: SEVERITIES.index(fail_on) + 1] if fail_on else ()
        return [finding for finding in self.accepted if finding.severity in grave]

    def passes(self, fail_on: Severity | None = None) -> bool:
        return is_ok(self.findings) and not self.refused(fail_on)


def is_ok(findings: Sequence[Finding]) -> bool:
    return all(finding.severity == "info" for finding in findings)


def joined(outcomes: Sequence[Outcome]) -> Outcome:
    return Outcome(
        [finding for outcome in outcomes for finding in outcome.findings],
        sum(outcome.checked for outcome in outcomes),
        sum(outcome.cached for outcome in outcomes),
        [path for outcome in outcomes for path in outcome.written],
        [finding for outcome in outcomes for finding in outcome.accepted],
        sorted({path for outcome in outcomes for path in outcome.unstaged}),
        any(outcome.is_partly_staged for outcome in outcomes),
    )
