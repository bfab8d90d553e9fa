"""Findings for programs."""

import json
from collections.abc import Sequence
from typing import Any

from anarres.finding import Finding
from anarres_hooks.outcome import is_ok

_KEYS = ("environment_id", "severity", "rule", "path", "message")


def document(findings: Sequence[Finding]) -> dict[str, Any]:
    return {
        "ok": is_ok(findings),
        "findings": [{key: getattr(each, key) for key in _KEYS} for each in findings],
    }


def report(findings: Sequence[Finding]) -> None:
    print(json.dumps(document(findings), indent=2))
