"""The steps of one environment: from the store or, when asked, computed."""

from typing import TYPE_CHECKING, Any

from anarres.errors import AnarresError, UsageError
from anarres.gate.check import drift, stored_drift
from anarres.gate.describe import can_describe, environment_target
from anarres.gate.finding import Change
from anarres.measure import qualification
from anarres.measure.policy import Policy, as_it_is, find_policy
from anarres.measure.probing.probe import Probe, Progress, probe_of
from anarres.pipeline.layout import Trial
from anarres.pipeline.step import STALE, Result, result
from anarres.pipeline.verdicts import causes
from anarres.project.environment import Environment
from anarres.project.revision import opened

if TYPE_CHECKING:
    from anarres.measure.probing.third_party import ThirdPartyProbe


def manifest(environment: Environment) -> Result:
    environment.refuse(environment.adapter_issues())
    fields = environment.manifest._asdict()
    return result("read", fields | {"path": environment.project.relative(environment.manifest.path)})


def pin(environment: Environment) -> Result:
    """Raises for a source that cannot be opened at its revision."""
    remark = opened(environment).remark
    has_left = remark is not None and environment.manifest.revision.startswith(("sha256:", "git:"))
    return result("read", {"has_left": has_left, "remark": remark})


def drifted(environment: Environment, compute: bool) -> Result:
    if not can_describe(environment):
        return _ungated(f"the {environment.manifest.adapter} adapter cannot describe")
    target = environment_target(environment)
    if not any(path and path.exists() for path in (target.envelope, target.lock)):
        return _ungated("it has no snapshot, which `anarres accept` writes")
    stored = stored_drift(target)
    if stored is not None:
        return result("reused", _findings(stored))
    return result("computed", _findings(drift(target))) if compute else STALE


def _ungated(cause: str) -> Result:
    return result("read", {"findings": [], "ungated": cause})


def _findings(changes: list[Change]) -> dict[str, Any]:
    found = [[c.severity, c.rule, c.message] for c in changes if c.severity != "info"]
    return {"findings": found, "ungated": None}


def qualified(environment: Environment, compute: bool) -> Result:
    found = qualification.qualify(environment) if compute else qualification.stored_qualification(environment)
    if found is None:
        return STALE
    return result("reused" if found.cached else "computed", found.report, inputs=found.inputs)


def probe(environment: Environment, trial: Trial) -> "Probe | ThirdPartyProbe":
    folder = environment.project.root / trial.folder
    return probe_of(environment, policy_of(environment, trial), trial.args, folder)


def policy_of(environment: Environment, trial: Trial) -> Policy:
    """One that is named on the spot, without a revision, is taken as it is now."""
    project = environment.project
    policy = find_policy(project, trial.policy, trial.revision, project.root / trial.folder)
    if policy.setting is not None or policy.revision is not None:
        return policy
    cause = "has no content here"
    try:
        now = as_it_is(project, policy)
    except UsageError:
        if environment.adapter.built_in:  # a third party's policies have any name
            raise
    else:
        if now.revision:
            return policy._replace(revision=now.revision)
        if now.spec["kind"] == "python":
            cause = f"is in no module of {project.root} or its src/"
    raise UsageError(
        f"the policy `{policy.name}` {cause}, so its revision cannot be computed. If its name is right, "
        "give its revision with --policy-revision, or under [tool.anarres.policies.NAME]."
    )


def require_qualified(probe: "Probe | ThirdPartyProbe") -> None:
    """A panel's arguments, such as a wrapper, may make an environment other than the one that qualified."""
    if isinstance(probe, Probe):
        failures = list(filter(qualification.is_failure, probe.qualification["checks"]))
        if failures:
            raise AnarresError(f"it does not qualify with this panel's arguments. {causes(failures)}")


def measured(probe: "Probe | ThirdPartyProbe", compute: bool, progress: Progress) -> Result:
    found = probe.stored()
    if found is None and compute:
        require_qualified(probe)
        found = probe.measure(progress)
    if found is None:
        return STALE
    made = result("reused" if found.cached else "computed", found.document, inputs=probe.session.seen.names)
    return made._replace(remark=probe.policy.remark) if isinstance(probe, Probe) else made
