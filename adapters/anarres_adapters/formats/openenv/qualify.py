"""Qualifying an OpenEnv package against its live server."""

from anarres_adapters.api.measuring import Qualification, Qualifier
from anarres_adapters.api.options import ENV_KWARGS, episode_options
from anarres_adapters.api.protocol import Session
from anarres_adapters.checks.env.qualify import qualify
from anarres_adapters.checks.env.rules import RULES as SHARED
from anarres_adapters.checks.env.rules import CheckOptions
from anarres_adapters.checks.fold import CheckRule, Rules, waive_option
from anarres_adapters.formats.openenv.package import package_of
from anarres_adapters.policies.kinds import validate_policy

RULES: Rules = {
    "starts": SHARED["builds"]._replace(claim="its server starts, gives its schemas and resets"),
    "episodes_run": SHARED["episodes_run"],
    "observations_fit": SHARED["observations_in_space"]._replace(claim="every observation fits its schema"),
    "seeds_repeat": SHARED["seeds_repeat"],
    "seeds_matter": SHARED["seeds_matter"],
    "finite_rewards": SHARED["finite_rewards"],
    "rewards_in_range": CheckRule("verifier", "error", "every reward lies in the declared range"),
    "episodes_end": SHARED["episodes_end"],
    "noop_fails": SHARED["noop_fails"]._replace(claim="the empty action earns nothing"),
    "oracle_succeeds": SHARED["oracle_succeeds"],
}
RESET_OPTIONS = ENV_KWARGS._replace(help="keyword arguments for every reset", recorded="if given")


def _validate(options: CheckOptions) -> None:
    if options["oracle"]:
        validate_policy(options["oracle"], options, ("random", "noop", "python"))


def _qualify(session: Session, options: CheckOptions) -> Qualification:
    from anarres_adapters.formats.openenv.checks import run_checks

    return qualify(session, options, RULES, run_checks, package_of(session))


QUALIFIER = Qualifier(
    options=(*episode_options("2,000, or 500 in a tool environment"), waive_option(RULES), RESET_OPTIONS),
    validate=_validate,
    qualify=_qualify,
)
