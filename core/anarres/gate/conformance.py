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


class RequirementResult(NamedTuple):
    requirement: str
    failure: str | None


class Conformance:
    def __init__(
        self,
        adapter: ExecutableFormat,
        environment: Environment,
        policy: str,
        revision: str,
        rest: Sequence[str],
    ) -> None:
        self._adapter, self._environment = adapter, environment
        self._policy, self._revision, self._rest = policy, revision, rest
        self._manifest = environment.manifest

    def run(self) -> Iterator[RequirementResult]:
        requirements: list[tuple[str | None, str, Callable[[Path], None]]] = [
            (None, "the manifest agrees with the descriptor", self._agrees),
            ("source-qualification", "qualify-source passes the source, and prints JSON", self._qualifies),
            ("source-qualification", "qualify-source fails on a missing manifest", self._needs_manifest),
            ("policy-probe", "probe-source measures this source and policy", self._probes),
            ("policy-probe", "probe-source replaces an output only with --force", self._keeps_output),
            ("policy-probe", "probe-source refuses an argument that it does not know", self._is_strict),
            ("describe", "describe-source prints a valid envelope, twice the same", self._describes),
        ]
        before = self._source_digests()
        with tempfile.TemporaryDirectory() as scratch:
            for capability, requirement, test in requirements:
                if capability is None or capability in self._adapter.descriptor.capabilities:
                    try:
                        test(Path(scratch, "measurement"))
                        yield RequirementResult(requirement, None)
                    except AnarresError as error:
                        yield RequirementResult(requirement, str(error))
        yield RequirementResult(
            "the native files are unchanged", None if before == self._source_digests() else "they changed"
        )

    def _source_digests(self) -> object:
        path = self._environment.source["path"]
        with Project(self._environment.project.root) as project:
            return path and project.contents.of_source(path)

    def _call(self, words: Sequence[str], succeeds: bool = True, folder: Path | None = None) -> Finished:
        done = self._adapter.capture(words, folder)
        if (done.status == 0) != succeeds:
            raise AnarresError(done.failure())
        return done

    def _probe(self, output: Path, *more: str, force: bool = False, succeeds: bool = True) -> None:
        call = ProbeCall(self._policy, self._revision, str(output), [*self._rest, *more], force)
        self._call(probe_words(self._manifest.path, call), succeeds)

    def _agrees(self, _: Path) -> None:
        self._environment.refuse(self._environment.issues())

    def _qualifies(self, _: Path) -> None:
        words = qualify_words(self._manifest.path, True, self._environment.settings.qualify)
        printed_json(self._call(words, folder=self._environment.project.root), "its output")

    def _needs_manifest(self, absent: Path) -> None:
        self._call(qualify_words(absent, False, ()), succeeds=False)

    def _probes(self, output: Path) -> None:
        self._probe(output)
        record = measure(output)
        is_profile = "subject" in record
        stated = {
            "environment id": (record["environment_id"], self._manifest.environment_id),
            "source revision": (
                record["source"]["revision"] if is_profile else record["source_revision"],
                self._manifest.revision,
            ),
            "policy revision": (
                record["subject"]["revision"] if is_profile else record["policy_revision"],
                self._revision,
            ),
        }
        for name, (found, expected) in stated.items():
            if found != expected:
                raise AnarresError(f"the measurement's {name} is `{found}`, not `{expected}`")

    def _keeps_output(self, output: Path) -> None:
        if not output.exists():
            raise AnarresError("there is no output to try this on")
        self._probe(output, succeeds=False)
        self._probe(output, force=True)

    def _is_strict(self, output: Path) -> None:
        self._probe(output.with_name("another"), "--no-adapter-has-this", succeeds=False)

    def _describes(self, _: Path) -> None:
        session = self._environment.session()
        request = INTERFACE_ONLY.copy()
        request["behavior"] = self._environment.settings.gate == "behavior"
        first, second = (fresh_of(self._adapter.describe(session, request)) for _ in range(2))
        if first != second:
            raise AnarresError("two runs differ, so the gate would fail at random")
