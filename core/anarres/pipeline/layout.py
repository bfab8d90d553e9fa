"""Which steps a project's manifests and panels call for. Only TOML is read, and no manifest can stop it."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from anarres.errors import AnarresError, suggestion
from anarres.pipeline.labels import labels
from anarres.pipeline.step import Step
from anarres.project.discovery import discover
from anarres.project.environment import Environment
from anarres.project.manifest import MAX_SIZE, environment_id_in
from anarres.project.project import Project
from anarres.project.settings import PYPROJECT, Panel
from anarres.runner.registry import BUILT_IN
from anarres_adapters.worker.secrets.redaction import recorded_argument


class Trial(NamedTuple):
    """A policy and a contract. Panels that agree on both share their measurements."""

    policy: str
    args: tuple[str, ...]
    revision: str | None = None
    folder: str = "."
    """Where its paths start, from the project's root."""

    def without_secrets(self) -> "Trial":
        """As names and metadata may show it."""
        return self._replace(args=tuple(map(recorded_argument, self.args)))


class Member(NamedTuple):
    id: str
    path: Path
    environment: Environment | None
    problem: str = ""
    """Why there is no environment."""


class Request(NamedTuple):
    """A panel as it was asked for."""

    patterns: Sequence[str]
    trial: Trial


class Resolved(NamedTuple):
    name: str
    trial: str
    members: list[str]
    unmatched: dict[str, str]
    """Why, for each pattern that matches no environment."""
    problem: str = ""
    """Why its candidates could never be compared, and so are not measured."""


class Layout:
    """Members, trials and panels go by their labels."""

    def __init__(
        self,
        project: Project,
        requests: Mapping[str, Request] | None = None,
        manifests: Sequence[Path] | None = None,
    ) -> None:
        """By default the panels of the settings, and all the project's manifests."""
        self.project = project
        if requests is None:
            requests = {name: _request(panel) for name, panel in project.settings.panels.items()}
        members = _members(project, _own_manifests(project) if manifests is None else manifests)
        owners = labels({name: name for name in members})
        self.members = {owners[name]: member for name, member in members.items()}
        shown = {request.trial: request.trial.without_secrets() for request in requests.values()}
        names = labels({trial: _words(trial) for trial in shown.values()})
        trials = {trial: names[shown[trial]] for trial in shown}
        self.trials = {label: trial for trial, label in trials.items()}
        self.panels = {
            label: self._resolved(name, requests[name].patterns, trials[requests[name].trial], owners)
            for name, label in labels({name: name for name in requests}).items()
        }

    def steps(self, panels: Sequence[str] = ()) -> list[Step]:
        """What the named panels take, or with none named every step there is; each after its parents."""
        by_name = {panel.name: label for label, panel in self.panels.items()}
        for name in panels:
            if name not in by_name:
                advice = suggestion(name, by_name) or f" Define it as [tool.anarres.panels.{name}]."
                raise AnarresError(f"{PYPROJECT} has no panel `{name}`.{advice}")
        chosen = list(dict.fromkeys(by_name[name] for name in panels or by_name))
        trials: dict[str, dict[str, None]] = {} if panels else {owner: {} for owner in self.members}
        for panel in (self.panels[label] for label in chosen):
            for owner in panel.members:
                trials.setdefault(owner, {})[panel.trial] = None
        steps = []
        for owner, own in trials.items():
            steps += [Step(kind, owner) for kind in ("manifest", "pin", "drift", "qualification")]
            steps += [Step(kind, owner, trial) for trial in own for kind in ("measurement", "record")]
        return steps + [Step("comparison", label) for label in chosen]

    def parents(self, step: Step) -> list[Step]:
        match step.kind:
            case "manifest":
                return []
            case "measurement":
                return [Step("qualification", step.owner)]
            case "record":
                return [Step("measurement", step.owner, step.trial)]
            case "comparison":
                panel = self.panels[step.owner]
                return [Step("record", owner, panel.trial) for owner in panel.members]
        return [Step("manifest", step.owner)]

    def _resolved(
        self, name: str, patterns: Sequence[str], trial: str, owners: Mapping[str, str]
    ) -> Resolved:
        matches = {
            pattern: [pattern] if pattern in owners else [id for id in owners if fnmatchcase(id, pattern)]
            for pattern in patterns
        }
        members = sorted({owners[id] for ids in matches.values() for id in ids})
        unmatched = {
            pattern: f"no manifest in this project has such an id.{suggestion(pattern, owners)}"
            for pattern, ids in matches.items()
            if not ids
        }
        environments = filter(None, (self.members[owner].environment for owner in members))
        examples = {environment.manifest.adapter: environment.id for environment in environments}
        # A built-in adapter's records name it as their producer. Third parties' may share a contract.
        if len(examples) > 1 and examples.keys() & set(BUILT_IN):
            kinds = ", ".join(f"{id} is {adapter}" for adapter, id in examples.items())
            problem = (
                f"only sources of one adapter can be compared, and {kinds}. Give each adapter its own panel."
            )
            return Resolved(name, trial, [], unmatched, problem)
        return Resolved(name, trial, members, unmatched)


def _request(panel: Panel) -> Request:
    return Request(panel.environments, Trial(panel.policy, tuple(panel.args)))


def _words(trial: Trial) -> str:
    return " ".join([trial.policy, *(word.removeprefix("--") for word in trial.args)])


def _own_manifests(project: Project) -> list[Path]:
    """A folder with settings of its own is another project."""
    if not project.may_hold_others:
        return project.manifests()
    return next(found.manifests for found in discover([project.root]) if found.project.root == project.root)


def _members(project: Project, manifests: Sequence[Path]) -> dict[str, Member]:
    members: dict[str, Member] = {}
    for path in manifests:
        try:
            environment = project.environment(path)
            member = Member(environment.id, path, environment)
        except AnarresError as error:
            member = Member(_intended_id(path), path, None, str(error))
        if first := members.get(member.id):
            both = f"{project.relative(first.path)} and {project.relative(path)}"
            member = Member(member.id, first.path, None, f"{both} have one id. Give each its own.")
        members[member.id] = member
    return members


def _intended_id(path: Path) -> str:
    """So that an invalid manifest keeps its place in its panels, which then say that it is missing."""
    with suppress(OSError), path.open(encoding="utf-8-sig", errors="replace") as file:
        if id := environment_id_in(file.read(MAX_SIZE)):
            return id
    return path.parent.name
