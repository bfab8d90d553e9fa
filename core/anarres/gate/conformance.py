"""The conformance test: whether an adapter's executable follows protocol 2 on a real source."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from anarres.errors import AnarresError
from anarres.gate.describe import INTERFACE_ONLY, fresh_of
from anarres.measure.records.measure import measure
from anarres.project.project import Environment, Project
from anarres.runner.executable import ExecutableFormat, printed_json, probe_words, qualify_words
from anarres_adapters.api.measuring import ProbeCall
from anarres_adapters.worker.program import Finished


def conformance(
    adapter: ExecutableFormat, environment: Environment, policy: str, revision: str, words: Sequence[str]
) -> Iterator[tuple[str, str | None]]:
    """Each requirement that applies, and why it is not met or None. `words` go to the probe."""
    before = _source_digests(environment)
    with tempfile.TemporaryDirectory() as scratch:
        suite = _Suite(adapter, environment, ProbeCall(policy, revision, f"{scratch}/measurement", words))
        requirements: list[tuple[str | None, str, Callable[[], None]]] = [
            (None, "the manifest agrees with the descriptor", suite.agrees),
            ("source-qualification", "qualify-source passes the source, and prints JSON", suite.qualifies),
            ("source-qualification", "qualify-source fails on a missing manifest", suite.needs_manifest),
            ("policy-probe", "probe-source measures this source and policy", suite.probes),
            ("policy-probe", "probe-source replaces an output only with --force", suite.keeps_output),
            ("policy-probe", "probe-source refuses an argument that it does not know", suite.is_strict),
            ("describe", "describe-source prints a valid envelope, twice the same", suite.describes),
        ]
        for capability, requirement, test in requirements:
            if capability is None or capability in adapter.descriptor.capabilities:
                try:
                    test()
                    yield requirement, None
                except AnarresError as error:
                    yield requirement, str(error)
    yield "the native files are unchanged", None if before == _source_digests(environment) else "they changed"


def _source_digests(environment: Environment) -> object:
    path = environment.source["path"]
    with Project(environment.project.root) as project:
        return path and project.contents.of_source(path)


class _Suite(NamedTuple):
    adapter: ExecutableFormat
    environment: Environment
    call: ProbeCall

    def agrees(self) -> None:
        self.environment.refuse(self.environment.issues())

    def qualifies(self) -> None:
        words = qualify_words(self.environment.manifest.path, True, self.environment.settings.qualify)
        printed_json(self._run(words, folder=self.environment.project.root), "its output")

    def needs_manifest(self) -> None:
        self._run(qualify_words(Path(self.call.output), False, ()), succeeds=False)

    def probes(self) -> None:
        self._probe(self.call)
        record, manifest = measure(Path(self.call.output)), self.environment.manifest
        if "subject" in record:
            source, policy = record["source"]["revision"], record["subject"]["revision"]
        else:
            source, policy = record["source_revision"], record["policy_revision"]
        for name, found, expected in (
            ("environment id", record["environment_id"], manifest.environment_id),
            ("source revision", source, manifest.revision),
            ("policy revision", policy, self.call.revision),
        ):
            if found != expected:
                raise AnarresError(f"the measurement's {name} is `{found}`, not `{expected}`")

    def keeps_output(self) -> None:
        if not Path(self.call.output).exists():
            raise AnarresError("there is no output to try this on")
        self._probe(self.call, succeeds=False)
        self._probe(self.call._replace(force=True))

    def is_strict(self) -> None:
        words = [*self.call.words, "--no-adapter-has-this"]
        self._probe(self.call._replace(output=f"{self.call.output}-2", words=words), succeeds=False)

    def describes(self) -> None:
        session, request = self.environment.session(), INTERFACE_ONLY.copy()
        request["behavior"] = self.environment.settings.gate == "behavior"
        first, second = (fresh_of(self.adapter.describe(session, request)) for _ in range(2))
        if first != second:
            raise AnarresError("two runs differ, so the gate would fail at random")

    def _probe(self, call: ProbeCall, succeeds: bool = True) -> None:
        self._run(probe_words(self.environment.manifest.path, call), succeeds)

    def _run(self, words: Sequence[str], succeeds: bool = True, folder: Path | None = None) -> Finished:
        done = self.adapter.capture(words, folder)
        if (done.status == 0) != succeeds:
            raise AnarresError(done.failure())
        return done
