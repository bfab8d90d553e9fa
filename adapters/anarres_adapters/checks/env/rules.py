"""The checks of an environment that is played, and how their results over many variants become one."""

from collections.abc import Collection, Mapping

from anarres_adapters.api.measuring import Check, Verdict
from anarres_adapters.checks.table import Rule, Rules

RULES = Rules(
    {
        "builds": Rule("source", "error", "it can be made"),
        "check_env": Rule("source", "error", "Gymnasium's check_env finds no error"),
        "check_env_warnings": Rule("source", "warning", "Gymnasium's check_env gives no warning"),
        "renders": Rule("source", "warning", "each declared render mode but `human` gives what it should"),
        "episodes_run": Rule(
            "infrastructure", "error", "whole episodes run without an exception, crash or hang"
        ),
        "observations_in_space": Rule("source", "error", "every observation lies in its space"),
        "finite_rewards": Rule("verifier", "error", "every reward is finite"),
        "fresh_observations": Rule("source", "error", "no observation changes after it is returned"),
        "seeds_repeat": Rule("measurement", "error", "a seed and its actions give the same episode again"),
        "seeds_matter": Rule("measurement", "warning", "another seed gives another episode"),
        "reset_clears_state": Rule("measurement", "error", "a used instance plays as a fresh one does"),
        "instances_independent": Rule("measurement", "warning", "two instances do not affect each other"),
        "episodes_end": Rule("source", "error", "episodes end"),
        "noop_fails": Rule("verifier", "error", "doing nothing does not solve it"),
        "oracle_succeeds": Rule("verifier", "error", "the oracle solves it"),
    }
)
result, unknown, not_run = RULES.result, RULES.unknown, RULES.not_run
WAIVABLE = [
    name
    for name, rule in RULES.items()
    if rule.severity == "error" and name not in ("builds", "episodes_run")
]
"""Not those two, after whose failure the other checks are not run."""
_NAMED = 5


def unless_waived(check: Check, waived: Collection[str]) -> Check:
    """A waived failure stays a failure, in the record too, and no longer stands in the way."""
    if not all(_gravity(check)) or check["check_id"] not in WAIVABLE:
        return check
    if check["check_id"] in waived:
        return {**check, "severity": "warning", "summary": f"(waived) {check['summary']}"}
    return {**check, "waivable": True}


def _gravity(check: Check) -> tuple[bool, bool, bool]:
    return check["status"] == "fail", check["status"] != "pass", check["severity"] == "error"


def merged(by_variant: Mapping[str, Mapping[str, Check]]) -> list[Check]:
    """Each check as it went at worst, naming the variants where there are several."""
    checks = []
    for check_id in RULES:
        results = {name: found[check_id] for name, found in by_variant.items()}
        worst = max(results.values(), key=_gravity)
        alike = [name for name, check in results.items() if _gravity(check) == _gravity(worst)]
        if len(results) > 1 and worst["status"] == "pass":
            worst = result(check_id, "pass")
        elif len(results) > 1:
            others = alike[1 : 1 + _NAMED] + ["..."] * (len(alike) > 1 + _NAMED)
            more = f" (and {len(alike) - 1} more: {', '.join(others)})" if others else ""
            worst = {**worst, "summary": f"{alike[0]}: {worst['summary']}{more}"}
        checks.append(worst)
    return checks


def verdict(name: str, found: Mapping[str, Check]) -> Verdict:
    failures = [check for check in found.values() if all(_gravity(check))]
    if not failures:
        if found["builds"]["status"] == "unknown":
            return {"task_id": name, "status": "reserve", "reason": "unchecked", "detail": ""}
        return {"task_id": name, "status": "sound", "reason": "checks_passed", "detail": ""}
    first = failures[0]
    misleading = first["check_id"] in ("noop_fails", "oracle_succeeds")
    return {
        "task_id": name,
        "status": "quarantine" if misleading else "repair",
        "reason": first["check_id"],
        "detail": first["summary"],
    }
