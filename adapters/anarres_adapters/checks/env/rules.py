"""The checks of an `Env`, in the order of a report. A format takes those that apply to it."""

from anarres_adapters.checks.fold import Rule, Rules

RULES: Rules = {
    "builds": Rule("source", "error", "it can be made", if_unknown="reserve", waivable=False),
    "check_env": Rule("source", "error", "Gymnasium's check_env finds no error"),
    "check_env_warnings": Rule("source", "warning", "Gymnasium's check_env gives no warning"),
    "renders": Rule("source", "warning", "each declared render mode but `human` gives what it should"),
    "episodes_run": Rule(
        "infrastructure", "error", "whole episodes run without an exception, crash or hang", waivable=False
    ),
    "observations_in_space": Rule("source", "error", "every observation lies in its space"),
    "finite_rewards": Rule("verifier", "error", "every reward is finite"),
    "fresh_observations": Rule("source", "error", "no observation changes after it is returned"),
    "seeds_repeat": Rule("measurement", "error", "a seed and its actions give the same episode again"),
    "seeds_matter": Rule("measurement", "warning", "another seed gives another episode"),
    "reset_clears_state": Rule("measurement", "error", "a used instance plays as a fresh one does"),
    "instances_independent": Rule("measurement", "warning", "two instances do not affect each other"),
    "episodes_end": Rule("source", "error", "episodes end"),
    "noop_fails": Rule("verifier", "error", "doing nothing does not solve it", if_failed="quarantine"),
    "oracle_succeeds": Rule("verifier", "error", "the oracle solves it", if_failed="quarantine"),
}
