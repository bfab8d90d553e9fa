"""A format's table of checks, and the results made from it."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from anarres_adapters.api.measuring import Check
from anarres_adapters.worker.secrets.redaction import redacted

Status = Literal["pass", "fail", "unknown"]
Severity = Literal["error", "warning"]


class Rule(NamedTuple):
    category: str
    severity: Severity
    passed: str


class Rules(dict[str, Rule]):
    def result(
        self,
        check_id: str,
        status: Status,
        summary: str = "",
        reproduce: str = "",
        severity: Severity | None = None,
    ) -> Check:
        rule = self[check_id]
        check: Check = {
            "check_id": check_id,
            "category": rule.category,
            "status": status,
            "severity": severity or rule.severity,
            "summary": redacted(summary) if summary else rule.passed,
        }
        if reproduce:
            check["reproduce"] = redacted(reproduce)
        return check

    def unknown(self, check_id: str, why: str, severity: Severity | None = "warning") -> Check:
        """A warning, as for want of an oracle; with None, as grave as the check, as after another failed."""
        return self.result(check_id, "unknown", f"not run: {why}", severity=severity)

    def not_run(
        self, check_ids: Iterable[str], why: str, severity: Severity | None = "warning"
    ) -> dict[str, Check]:
        return {check_id: self.unknown(check_id, why, severity) for check_id in check_ids}


def first_few(texts: Sequence[str], most: int) -> str:
    more = [f"and {len(texts) - most:,} more"] if len(texts) > most else []
    return "; ".join([*texts[:most], *more])
