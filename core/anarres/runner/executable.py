"""A third party's `anarres-NAME` as a `Format`. It is called by adapter protocol 2."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from anarres.common import files
from anarres.errors import AnarresError, WorkerError
from anarres.runner.interpreters import without_secrets
from anarres.runner.session import Session
from anarres_adapters.api import protocol
from anarres_adapters.api.format import EXECUTABLE_PREFIX, Descriptor, Format
from anarres_adapters.api.measuring import Check, ProbeCall, Qualification, Qualifier, WholeProber
from anarres_adapters.api.options import RawArguments
from anarres_adapters.api.protocol import DescribeRequest, Gathered, Source
from anarres_adapters.worker.failure import failed_entry
from anarres_adapters.worker.program import Finished, captured

if TYPE_CHECKING:
    from anarres.runner.descriptor import DescriptorFile
    from anarres_adapters.api.drift import DriftRules

DESCRIPTOR_FLAG = "--anarres-adapter-descriptor"
PROTOCOL_FLAG = "--anarres-adapter-protocol"
NAME_FLAG = "--anarres-adapter-name"
_DESCRIPTOR_SECONDS = 5
_DESCRIPTOR_BYTES = 256 * 1024
_NO_TIMEOUT = 1e9
_OUTPUT_BYTES = 64 * files.MIB
# The gate gives these keys of an entry a meaning of its own, and would miss a third party's change to them.
_RESERVED_KEYS = ("packages", "trace", "error")


def read_descriptor(name: str, executable: str) -> "DescriptorFile":
    from anarres.common.schema import validated
    from anarres.runner.descriptor import DescriptorFile

    try:
        done = captured(
            [executable, DESCRIPTOR_FLAG], without_secrets(), _DESCRIPTOR_SECONDS, _DESCRIPTOR_BYTES, None
        )
        if done.status:
            raise AnarresError(f"{executable}: {done.failure()}")
        found = validated(DescriptorFile, printed_json(done, executable), executable)
        if (found.name, found.executable) != (name, EXECUTABLE_PREFIX + name):
            raise AnarresError(
                f"{executable}: its `name` must be `{name}` and its `executable` `{EXECUTABLE_PREFIX}{name}`"
            )
    except AnarresError as error:
        raise AnarresError(
            f"the {name} adapter gives no valid descriptor: {str(error).rstrip('.')}. Reinstall or fix it."
        ) from None
    return found


def printed_json(done: Finished, origin: str) -> Any:
    return files.parse_json(done.stdout, Path(origin))


def qualify_words(manifest: Path, as_json: bool, rest: Sequence[str]) -> list[str]:
    return ["qualify-source", "--manifest", str(manifest), *(["--json"] if as_json else []), *rest]


def probe_words(manifest: Path, call: ProbeCall) -> list[str]:
    named = ["--manifest", str(manifest), "--policy", call.policy, "--policy-revision", call.revision]
    force = ["--force"] if call.force else []
    return ["probe-source", *named, "--output", call.output, *force, *call.words]


class ExecutableFormat(Format):
    remote_uris = True
    own_policies = True

    def __init__(self, executable: str, document: "DescriptorFile", replaces: Format | None) -> None:
        """`replaces` is the built-in format of the same name, whose lock entries the executable prints."""
        self.executable, self.document, self._replaces = executable, document, replaces
        formats, capabilities = tuple(document.source_formats), tuple(document.capabilities)
        self.descriptor = Descriptor(document.name, document.version, document.domain, formats, capabilities)

    def locate(self, uri: str, folder: str) -> Source:
        path = None if "://" in uri else os.path.normpath(os.path.join(folder, uri))
        return Source(uri=uri, path=path, module=None, name=None, import_roots=[])

    def describe(self, session: protocol.Session, request: DescribeRequest) -> Gathered:
        """The executable prints an envelope, or an object with `envelope` and `entries`."""
        words = ["describe-source", "--manifest", str(_manifest(session))]
        done = self._observe(session, words, _core(session).subject.timeout)
        origin = f"{self.executable} describe-source"
        if done.status:
            raise AnarresError(f"{origin} failed: {done.failure()}")
        match printed_json(done, origin):
            case {"envelope": envelope, "entries": dict(entries)}:
                if not all(isinstance(entry, dict) for entry in entries.values()):
                    raise AnarresError(f"{origin}: each of `entries` must be an object. Fix the adapter.")
                entries = {name: self._lock_entry(it, request["behavior"]) for name, it in entries.items()}
            case envelope:
                entries = {}
        return {"pieces": envelope, "printed_by": origin, "entries": entries, "postponed": []}

    def _lock_entry(self, entry: dict[str, Any], with_content: bool) -> dict[str, Any]:
        if isinstance(entry.get("error"), str):
            return dict(failed_entry(entry["error"]))
        if self._replaces:
            return entry
        kept = {key: value for key, value in entry.items() if key != "content" or with_content}
        return {f"adapter.{key}" if key in _RESERVED_KEYS else key: value for key, value in kept.items()}

    def drift_rules(self) -> "DriftRules":
        from anarres_adapters.drift.third_party import DRIFT

        return self._replaces.drift_rules() if self._replaces else DRIFT

    def qualifier(self) -> Qualifier[RawArguments]:
        self._require("source-qualification")
        return Qualifier(options=None, qualify=self._qualify, run_attached=self._qualify_attached)

    def prober(self) -> WholeProber:
        self._require("policy-probe")
        return WholeProber(self._probe, lambda session, call: self.run(probe_words(_manifest(session), call)))

    def run(self, words: Sequence[str], folder: str | None = None) -> int:
        """Call it with our own streams. Returns its status; for a signal, the one that a shell would give."""
        status = subprocess.run(self._command(words), cwd=folder, check=False).returncode
        return status if status >= 0 else 128 - status

    def capture(self, words: Sequence[str], folder: Path | None = None) -> Finished:
        """Call it for a result that is not stored."""
        return captured(self._command(words), without_secrets(), None, _OUTPUT_BYTES, str(folder or "."))

    def _observe(
        self, session: protocol.Session, words: Sequence[str], timeout: float | None = None, scratch: str = ""
    ) -> Finished:
        """Call it from the project's root under a worker, which sees what it reads outside `scratch`."""
        session = _core(session)
        session.rely_on("env:*")
        arguments = self._command(words), without_secrets(), timeout, _OUTPUT_BYTES, session.root
        done = session.call(captured, *arguments, timeout=_NO_TIMEOUT, python=sys.executable, scratch=scratch)
        return Finished(*done)._replace(private_files=session.private_files())

    def _command(self, words: Sequence[str]) -> list[str]:
        return [self.executable, PROTOCOL_FLAG, "2", NAME_FLAG, self.descriptor.name, *words]

    def _require(self, capability: str) -> None:
        if capability not in self.descriptor.capabilities:
            raise AnarresError(
                f"the {self.descriptor.name} adapter does not have the capability `{capability}`. "
                "See what it can do with `anarres adapter list`."
            )

    def _qualify(self, session: protocol.Session, arguments: RawArguments) -> Qualification:
        done = self._observe(session, qualify_words(_manifest(session), False, arguments["words"]))
        check: Check = {
            "check_id": "adapter_verdict",
            "category": "source",
            "status": "fail" if done.status else "pass",
            "severity": "error",
            "summary": done.failure() if done.status else f"the {self.descriptor.name} adapter accepts it",
        }
        # An exit status does not tell a faulty source from a failure of infrastructure.
        return {"checks": [check], "transient": done.status != 0}

    def _qualify_attached(
        self, session: protocol.Session, words: list[str], as_json: bool, folder: str
    ) -> int:
        return self.run(qualify_words(_manifest(session), as_json, words), folder)

    def _probe(self, session: protocol.Session, call: ProbeCall) -> None:
        words = probe_words(_manifest(session), call)
        done = self._observe(session, words, scratch=os.path.dirname(call.output))
        if done.status or not os.path.exists(call.output):
            cause = done.failure() if done.status else "it wrote no output"
            raise WorkerError(f"{self.executable} probe-source failed: {cause}")


def _core(session: protocol.Session) -> Session:
    assert isinstance(session, Session)
    return session


def _manifest(session: protocol.Session) -> Path:
    """The manifest to hand over. For a pinned commit, it is a copy of today's among that commit's files."""
    subject = _core(session).subject
    assert subject.manifest is not None
    if subject.export is None:
        return subject.manifest
    top, export = subject.export
    copy = Path(export, os.path.relpath(subject.manifest, top))
    if not copy.resolve().is_relative_to(export):
        raise AnarresError(
            f"{files.shown(subject.manifest)} lies outside the repository that it pins. Move it there."
        )
    files.write(copy, subject.manifest.read_bytes())
    return copy
