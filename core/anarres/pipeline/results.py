"""The result of any step of a layout, each worked out once, from whichever thread asks first."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from anarres.common.threads import in_threads
from anarres.errors import AnarresError
from anarres.measure.probing.probe import Progress
from anarres.pipeline import chain, derived
from anarres.pipeline.activity import Activity
from anarres.pipeline.layout import Layout
from anarres.pipeline.step import STALE, Result, Step, result
from anarres.pipeline.verdicts import objection, ungated
from anarres.project.environment import Environment
from anarres.store.backend import Folder
from anarres_adapters.worker.slots import PROCESSORS

_REMOTE_LOOK_UPS = 16


class Results:
    """Without `compute` it only looks in the store, and what is not there is `stale`."""

    def __init__(self, layout: Layout, compute: bool = False) -> None:
        self.layout, self.project = layout, layout.project
        self._compute = compute
        self._found: dict[Step, Result] = {}
        self._locks: dict[Step, threading.Lock] = {}
        self._activity = Activity()

    @classmethod
    def look(cls, layout: Layout, steps: Sequence[Step] | None = None) -> "Results":
        """With the steps, by default all, looked up already: many at once if the store is far away."""
        results = cls(layout)
        jobs = 1 if isinstance(layout.project.store.backend, Folder) else _REMOTE_LOOK_UPS
        list(in_threads(results._all, _chains(layout.steps() if steps is None else steps), jobs))
        return results

    def __getitem__(self, step: Step) -> Result:
        with self._locks.setdefault(step, threading.Lock()):
            if step not in self._found:
                try:
                    self._found[step] = self._work_out(step)
                except (AnarresError, OSError) as error:
                    # It costs this step and those after it, and no other.
                    self._found[step] = result("failed", reason=str(error))
            return self._found[step]

    def gated(self, steps: Iterable[Step]) -> list[Step]:
        """Without the drift checks that have nothing to go by, and so can neither pass nor fail."""
        return [step for step in steps if step.kind != "drift" or not ungated(step, self[step])]

    def computing(self) -> "Results":
        """Results that go on from this look, and compute what it found stale."""
        results = Results(self.layout, compute=True)
        results._found = {step: found for step, found in self._found.items() if found.state != "stale"}
        return results

    @contextmanager
    def ahead(self, steps: Sequence[Step], tell: Callable[[str], object]) -> Iterator[None]:
        """Work on several environments at once meanwhile, so that asking for them in order waits less.

        `tell` hears now and then what is still being worked on.
        """
        from concurrent.futures import ThreadPoolExecutor

        pool = ThreadPoolExecutor(PROCESSORS + 1)  # one more, to store a result while the others wait
        try:
            for own in _chains(steps):
                pool.submit(self._all, own)
            with self._activity.told_to(tell):
                yield
        finally:
            pool.shutdown(wait=False, cancel_futures=True)

    def environment(self, step: Step) -> Environment:
        member = self.layout.members[step.owner]
        if member.environment is None:
            raise AnarresError(member.problem)
        return member.environment

    def copy_records(self, steps: Iterable[Step]) -> None:
        """Bring up to date the files of the records that these steps are, or compare."""
        named = (self.layout.parents(step) if step.kind == "comparison" else [step] for step in steps)
        for step in {step for each in named for step in each if step.kind == "record"}:
            derived.copy_record(self.project, step, self[step].value)

    def _all(self, steps: Iterable[Step]) -> list[Result]:
        return [self[step] for step in steps]

    def _work_out(self, step: Step) -> Result:
        if step.kind == "comparison":
            return self._comparison(step)
        before = [Step("pin", step.owner)] if step.kind == "qualification" else self.layout.parents(step)
        for parent in before:
            if self[parent].state == "stale":
                return STALE
            if cause := objection(parent, self[parent]):
                return result("skipped", reason=cause)
        if step.kind == "record":
            return derived.record(self.project, self[before[0]], self._compute)
        with self._activity.of(step) as progress:
            return self._of_environment(step, progress)

    def _of_environment(self, step: Step, progress: Progress) -> Result:
        environment = self.environment(step)
        match step.kind:
            case "manifest":
                return chain.manifest(environment)
            case "pin":
                return chain.pin(environment)
            case "drift":
                return chain.drifted(environment, self._compute)
            case "qualification":
                return chain.qualified(environment, self._compute)
        probe = chain.probe(environment, self.layout.trials[step.trial])
        return chain.measured(probe, self._compute, progress)

    def _comparison(self, step: Step) -> Result:
        panel = self.layout.panels[step.owner]
        if panel.problem:
            raise AnarresError(panel.problem)
        records = {parent: self[parent] for parent in self.layout.parents(step)}
        if any(found.state == "stale" for found in records.values()):
            return STALE
        missing = dict(panel.unmatched)
        for parent in list(records):
            if cause := objection(parent, records[parent]):
                missing[self.layout.members[parent.owner].id] = cause
                del records[parent]
        return derived.comparison(self.project, records, missing, self._compute)


def _chains(steps: Iterable[Step]) -> list[list[Step]]:
    chains: dict[tuple[bool, str], list[Step]] = {}
    for step in steps:
        chains.setdefault((step.kind == "comparison", step.owner), []).append(step)
    return list(chains.values())
