"""What Dagster last heard of each step on this machine, and so what is due and why."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from anarres.common.memo import Memo
from anarres.errors import AnarresError
from anarres.pipeline import reasons
from anarres.pipeline.results import Results
from anarres.pipeline.step import Step
from anarres.pipeline.verdicts import has_failed
from anarres.project.project import Project

FILE = "materialized.json"
_FORMAT = "2"


def dagster_home(generated: Path) -> Path:
    """`DAGSTER_HOME`, else a folder of the project's."""
    return Path(os.environ.get("DAGSTER_HOME") or generated / "dagster").expanduser().absolute()


class Ledger:
    """It never vouches for a result, which only the store does. Losing it costs one more report."""

    def __init__(self, project: Project) -> None:
        self._memo = Memo(project.generated / FILE)
        home = dagster_home(project.generated)
        self._instance = project.relative(home) if home.is_dir() else None

    def versions(self, steps: Sequence[Step]) -> dict[Step, str]:
        entries = {step: self._entry(step) for step in steps if self._instance}
        return {step: e["version"] for step, e in entries.items() if e.get("instance") == self._instance}

    def note(self, results: Results, step: Step) -> None:
        found = results[step]
        facts = self._entry(step).get("facts")
        if found.value is not None:
            facts = _facts(results, step, found.inputs)
        entry = {"version": found.version, "facts": facts, "failed": has_failed(step, found)}
        self._memo.put(step.name, _FORMAT, entry | {"instance": self._instance})

    def why(self, look: Results, step: Step) -> str:
        """For a step that is stale."""
        entry = self._entry(step)
        if entry.get("failed"):
            return "Some or all of it failed last time, and what fails is always tried again."
        return reasons.why(look, step, entry.get("facts"))

    def facts_now(self, look: Results, step: Step) -> reasons.Facts | None:
        """The present state of all that a step is known to depend on."""
        before = self._entry(step).get("facts")
        return _facts(look, step, before["inputs"] if before else ())

    def save(self) -> None:
        self._memo.save()

    def _entry(self, step: Step) -> dict[str, Any]:
        return self._memo.get(step.name, _FORMAT) or {}


def _facts(results: Results, step: Step, inputs: Iterable[str]) -> reasons.Facts | None:
    try:
        return reasons.facts(results, step, inputs) if step.kind in reasons.HAVE_FACTS else None
    except AnarresError:
        return None


def due(look: Results, steps: Sequence[Step], reported: Mapping[Step, str]) -> list[Step]:
    """The steps that are stale or other than was reported, and all that follow from those."""
    found: dict[Step, None] = {}
    for step in steps:
        is_new = look[step].state == "stale" or look[step].version != reported.get(step)
        if is_new or any(parent in found for parent in look.layout.parents(step)):
            found[step] = None
    return list(found)
