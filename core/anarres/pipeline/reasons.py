"""Why a step is stale: what it depended on when it last ran, beside what is there now."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from anarres.compare.wording import listed
from anarres.errors import AnarresError
from anarres.measure.policy import as_it_is, find_policy
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step

Facts = dict[str, dict[str, Any]]
"""`declared` has what manifest and settings say, by its name in words; `inputs` has the state of each."""

HAVE_FACTS = ("qualification", "measurement")
_UNEXPLAINED = (
    "None of its files has changed, so an installed package has, or a variable that native code reads, "
    "or its last result is no longer in the store."
)
_UNOBSERVED = {
    "unobserved:native": "runs native code, whose reads this system does not let us see",
    "unobserved:program": "starts a program whose reads cannot be seen",
    "unobserved:server": "talks to a server, whose answers may change",
}
# By the kinds of `anarres.store.inputs`. The other kinds go by their path.
_INPUTS = {
    "env": "the environment variable {}",
    "python": "the Python interpreter",
    "source": "the source in {}",
    "digests": "the source in {}",
    "list": "the list of files in {}",
    "module": "the file that provides the module {}",
    "data": "the git-ignored data in {}",
    "image": "the Docker image {}",
    "link": "the link {}",
}


def facts(results: Results, step: Step, inputs: Iterable[str]) -> Facts:
    """As they are now."""
    python, state = results.environment(step).python, results.project.cache.inputs.state
    return {"declared": _declared(results, step), "inputs": {name: state(name, python) for name in inputs}}


def why(look: Results, step: Step, before: Facts | None) -> str:
    """One sentence."""
    if step.kind == "drift":
        return "The source, as it is now, has not been checked against its snapshot."
    stale = [parent for parent in look.layout.parents(step) if look[parent].state == "stale"]
    if step.kind == "comparison":
        ids = [look.layout.members[parent.owner].id for parent in stale]
        return f"It needs a new record of {listed(ids)}." if ids else "These records were not compared yet."
    if step.kind == "record":
        return "It needs a new measurement." if stale else "This measurement has no record yet."
    if before is None:
        return "It has not run in this checkout yet."
    try:
        changed = _changed(before, facts(look, step, before["inputs"]))
    except AnarresError as error:
        return str(error)
    if changed:
        return f"Since it last ran, {listed(changed)} {'have' if len(changed) > 1 else 'has'} changed."
    if causes := [cause for name, cause in _UNOBSERVED.items() if name in before["inputs"]]:
        return f"It {causes[0]}, so it is computed anew in every run."
    return "It needs a new qualification." if stale else _UNEXPLAINED


def _changed(before: Facts, now: Facts) -> list[str]:
    declared, inputs = (
        [name for name, value in now[part].items() if before[part].get(name) != value]
        for part in ("declared", "inputs")
    )
    files = [name.removeprefix("file:") for name in inputs if name.startswith("file:")]
    worded = [_worded(name) for name in sorted(inputs) if not _is_told_by(files, name)]
    return list(dict.fromkeys(worded + declared))


def _is_told_by(files: list[str], name: str) -> bool:
    """A source is not named beside its own changed file, which says more."""
    kind, _, path = name.partition(":")
    return kind in ("source", "digests") and any(Path(file).is_relative_to(path) for file in files)


def _worded(name: str) -> str:
    kind, _, rest = name.partition(":")
    if name == "env:*":
        return "an environment variable (it may read any of them)"
    return _INPUTS.get(kind, "{}").format(rest)


def _declared(results: Results, step: Step) -> dict[str, Any]:
    environment = results.environment(step)
    manifest, settings = environment.manifest, environment.settings
    declared: dict[str, Any] = {
        "the manifest's revision": manifest.revision,
        "the manifest's URI": manifest.uri,
        "the manifest's adapter": [manifest.adapter, manifest.adapter_version],
        "the Python interpreter": environment.python,
        "the `qualify` setting": list(settings.qualify),
        "the `unchecked` setting": list(settings.unchecked),
    }
    if step.kind == "measurement":
        project, trial = results.project, results.layout.trials[step.trial]
        policy = find_policy(project, trial.policy, trial.revision, project.root / trial.folder)
        content = as_it_is(project, policy).content if environment.adapter.built_in else None
        declared["the policy"] = [policy.name, policy.revision, content]
        declared["the manifest's licence"] = manifest.license
    return declared
