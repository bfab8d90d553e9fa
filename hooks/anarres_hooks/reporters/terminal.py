"""Findings for people."""

from collections import Counter
from collections.abc import Sequence

from anarres.finding import SEVERITIES, Finding
from anarres.terminal import inert, styled

_COLORS = {
    "error": "red",
    "breaking": "red",
    "behavior": "yellow",
    "compatible": "green",
    "info": "dark_grey",
}
_MARGIN = 2 + max(map(len, SEVERITIES)) + 2


def report(findings: Sequence[Finding]) -> None:
    """By environment, the worst first."""
    grouped: dict[str, list[Finding]] = {}
    for finding in sorted(findings, key=lambda finding: SEVERITIES.index(finding.severity)):
        grouped.setdefault(finding.environment_id, []).append(finding)
    for name, group in grouped.items():
        print(styled(name.replace("\n", " "), bold=True))
        for finding in group:
            place = f"{finding.path}:{finding.line}: " if finding.line else ""
            text = inert(place + finding.message).replace("\n", "\n" + " " * _MARGIN)
            print(f"  {styled(finding.severity.ljust(_MARGIN - 2), _COLORS[finding.severity])}{text}")
        print()


def tally(findings: Sequence[Finding]) -> str:
    """Such as `1 breaking, 2 behavior`, leaving out what is only information."""
    counts = Counter(finding.severity for finding in findings)
    return ", ".join(f"{counts[severity]} {severity}" for severity in SEVERITIES[:-1] if counts[severity])
