"""Why a step is stale: what it depended on when it last ran, beside what is there now."""

from typing import Any

from anarres.design.wording import listed
from anarres.errors import AnarresError
from anarres.panels.results import Results
from anarres.panels.step import Step
from anarres.policy import as_it_is, find_policy

EXPLAINED = ("qualification", "measurement")
_UNEXPLAINED = "an installed package changed, or its stored result is gone, damaged or was a failure"
# By the kinds of `anarres.store.inputs`.
_INPUTS = {
    "env": "the variable {}",
    "python": "the interpreter",
    "source": "the source",
    "list": "the listing of {}",
    "module": "what is imported as {}",
    "native": "a data file that native code may read (the newest is {})",
    "program": "a file that another program may read (the newest is {})",
}


def facts(results: Results, step: Step) -> dict[str, Any]:
    python, inputs = results.environment(step).python, results.project.cache.inputs
    states = {name: inputs.state(name, python) for name in results[step].inputs}
    return {"declared": _declared(results, step), "inputs": states}


def why(look: Results, step: Step, before: dict[str, Any] | None) -> str:
    if step.kind == "drift":
        return "the source or its snapshot has not been checked as it is now"
    parents = [parent for parent in look.layout.parents(step) if look[parent].state == "stale"]
    if step.kind not in EXPLAINED:
        return f"it follows {listed([p.name for p in parents])}" if parents else "it is not in the store"
    if before is None:
        return "it has not run yet"
    try:
        now, python = _declared(look, step), look.environment(step).python
    except AnarresError as error:
        return str(error)
    changed = [name for name, value in now.items() if before["declared"].get(name) != value]
    for name, state in before["inputs"].items():
        if look.project.cache.inputs.state(name, python) != state:
            changed.append(_worded(look, name))
    if changed:
        return f"{listed(list(dict.fromkeys(changed)))} changed"
    return f"it follows {parents[0].name}" if parents else _UNEXPLAINED


def _worded(look: Results, name: str) -> str:
    kind, _, rest = name.partition(":")
    if name == "env:*":
        return "an environment variable (it lists them all, or starts a program)"
    if kind in ("native", "program"):
        rest = look.project.cache.inputs.newest_unseen(name)
    return _INPUTS.get(kind, "{}").format(rest)


def _declared(results: Results, step: Step) -> dict[str, Any]:
    environment = results.environment(step)
    manifest, settings = environment.manifest, environment.settings
    declared: dict[str, Any] = {
        "the revision": manifest.revision,
        "the source's URI": manifest.uri,
        "the adapter": [manifest.adapter, manifest.adapter_version],
        "the interpreter": environment.python,
        "the environment's settings": [list(settings.qualify), list(settings.unchecked)],
    }
    if step.kind == "measurement":
        project, trial = results.project, results.layout.trials[step.trial]
        policy = find_policy(project, trial.policy, trial.revision, project.root / trial.folder)
        content = as_it_is(project, policy).content if environment.adapter.built_in else None
        declared |= {"the policy": [policy.name, policy.revision, content], "the licence": manifest.license}
    return declared
