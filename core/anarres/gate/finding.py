"""What the gate has to say, one cause at a time."""

from typing import Literal, NamedTuple

Severity = Literal["error", "breaking", "behavior", "compatible", "info"]
SEVERITIES: tuple[Severity, ...] = ("error", "breaking", "behavior", "compatible", "info")


class Change(NamedTuple):
    """A difference between two snapshots, as a drift rule sees it."""

    severity: Severity
    rule: str
    message: str
    entries: tuple[str, ...] = ()
    """The ids, branches, tasks or demos that it concerns; empty when it concerns the whole source."""


class Finding(NamedTuple):
    environment_id: str
    severity: Severity
    rule: str
    path: str
    """The file to look at, from the project's root."""
    message: str
    line: int | None = None
    entries: tuple[str, ...] = ()
