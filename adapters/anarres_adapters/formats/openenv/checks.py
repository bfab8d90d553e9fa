"""The checks of an OpenEnv package. Those that Gymnasium has too have the same names."""

from anarres_adapters.checks.env import rules as played
from anarres_adapters.checks.table import Rule, Rules

RULES = Rules(
    {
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
)
result, unknown = RULES.result, RULES.unknown
