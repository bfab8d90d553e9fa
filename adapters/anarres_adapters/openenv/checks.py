"""The checks of an OpenEnv package. Those that Gymnasium has too have the same names."""

from anarres_adapters.measuring import Check
from anarres_adapters.rollouts import checks as played
from anarres_adapters.rollouts.checks import Rule, Severity, Status

RULES = {
    "starts": Rule("source", "error", "its server starts, gives its schemas and resets"),
    "episodes_run": played.RULES["episodes_run"],
    "observations_fit": Rule("source", "error", "every observation fits its schema"),
    "seeds_repeat": played.RULES["seeds_repeat"],
    "seeds_matter": played.RULES["seeds_matter"],
    "finite_rewards": played.RULES["finite_rewards"],
    "rewards_in_range": Rule("verifier", "error", "every reward lies in the declared range"),
    "episodes_end": played.RULES["episodes_end"],
    "noop_fails": Rule("verifier", "error", "the empty action earns nothing"),
    "oracle_succeeds": played.RULES["oracle_succeeds"],
}


def result(
    check_id: str, status: Status, summary: str = "", reproduce: str = "", severity: Severity | None = None
) -> Check:
    return played.result(check_id, status, summary, reproduce, severity, RULES)


def unknown(check_id: str, why: str) -> Check:
    """For want of something that the package need not have."""
    return result(check_id, "unknown", f"not run: {why}", severity="warning")
