"""The checks of an `Env`, with their options and events. A format takes the checks that apply to it."""

from typing import TypedDict

from anarres_adapters.api import rewards
from anarres_adapters.api.options import EpisodeOptions, QualifyOptions, VariantOptions
from anarres_adapters.api.problem import Problem
from anarres_adapters.checks.fold import CheckRule, Rules
from anarres_adapters.worker import failure_kind

RULES: Rules = {
    "builds": CheckRule("source", "error", "it can be made", if_unknown="reserve", waivable=False),
    "check_env": CheckRule("source", "error", "Gymnasium's check_env finds no error"),
    "check_env_warnings": CheckRule("source", "warning", "Gymnasium's check_env gives no warning"),
    "renders": CheckRule("source", "warning", "each declared render mode but `human` gives what it should"),
    "episodes_run": CheckRule(
        "infrastructure", "error", "whole episodes run without an exception, crash or hang", waivable=False
    ),
    "observations_in_space": CheckRule("source", "error", "every observation lies in its space"),
    "finite_rewards": CheckRule("verifier", "error", "every reward is finite"),
    "fresh_observations": CheckRule("source", "error", "no observation changes after it is returned"),
    "seeds_repeat": CheckRule("measurement", "error", "a seed and its actions give the same episode again"),
    "seeds_matter": CheckRule("measurement", "warning", "another seed gives another episode"),
    "reset_clears_state": CheckRule("measurement", "error", "a used instance plays as a fresh one does"),
    "instances_independent": CheckRule("measurement", "warning", "two instances do not affect each other"),
    "episodes_end": CheckRule("source", "error", "episodes end"),
    "noop_fails": CheckRule("verifier", "error", "doing nothing does not solve it", if_failed="quarantine"),
    "oracle_succeeds": CheckRule("verifier", "error", "the oracle solves it", if_failed="quarantine"),
}


class CheckOptions(QualifyOptions, EpisodeOptions, VariantOptions):
    """`variant` and `wrapper` are there only for a format that takes them."""


class CheckEvent(TypedDict, total=False):
    """What the checks send from the worker: a variant, and one of the other keys."""

    variant: str
    problem: Problem
    if_stopped: Problem
    """The problem that an exception, a crash or a hang would be, until the next of these."""
    rewards: rewards.RewardRange
    failure_kind: failure_kind.FailureKind
    transient: bool
    """The result must not be stored, since the next try may go better."""
