"""What the gate reports. The hooks reach the formats' types only through here."""

from typing import NamedTuple, get_args

from anarres_adapters.api.drift import Change, Severity

__all__ = ["SEVERITIES", "Change", "Finding", "Severity"]

SEVERITIES: tuple[Severity, ...] = get_args(Severity)
"""The most severe first."""


class Finding(NamedTuple):
    environment_id: str
    severity: Severity
    rule: str
    path: str
    """The file to look at, from the project's root."""
    message: str
    line: int | None = None
    entries: tuple[str, ...] = ()
    key: str = ""
    """As in `Change`."""
