"""Findings for programs."""

import json
from collections.abc import Sequence

from anarres.gate.finding import Finding, Severity
from anarres_hooks.outcome import Outcome

_KEYS = ("environment_id", "severity", "rule", "path", "message")


def document(outcome: Outcome, has_base: bool = False, fail_on: Severity | None = None) -> str:
    accepted = {"accepted": _rows(outcome.accepted)} if has_base else {}
    return json.dumps(
        {"ok": outcome.passes(fail_on), "findings": _rows(outcome.findings), **accepted}, indent=2
    )


def report(findings: Sequence[Finding]) -> None:
    print(document(Outcome(findings)))


def _rows(findings: Sequence[Finding]) -> list[dict[str, str]]:
    return [{key: getattr(finding, key) for key in _KEYS} for finding in findings]
