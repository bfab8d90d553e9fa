"""Findings for programs."""

import json
from collections.abc import Sequence

from anarres.gate.finding import Finding, Severity
from anarres_hooks.result import GateResult

_KEYS = ("environment_id", "severity", "rule", "path", "message")


def document(result: GateResult, has_base: bool = False, fail_on: Severity | None = None) -> str:
    accepted = {"accepted": _rows(result.accepted)} if has_base else {}
    return json.dumps(
        {"ok": result.passes(fail_on), "findings": _rows(result.findings), **accepted}, indent=2
    )


def report(findings: Sequence[Finding]) -> None:
    print(document(GateResult(findings)))


def _rows(findings: Sequence[Finding]) -> list[dict[str, str]]:
    return [{key: getattr(finding, key) for key in _KEYS} for finding in findings]
