"""A probe by a third party's adapter: one call of its program, which we cannot split or resume."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from anarres.errors import WorkerError
from anarres.measure.policy import Policy, handed_on
from anarres.measure.probing.measurement import Measurement
from anarres.measure.qualification import stored_qualification
from anarres.project.environment import Environment
from anarres.project.revision import opened, require_unedited
from anarres.runner import external


class ThirdPartyProbe:
    """It has `stored` and `measure` as `Probe` does, and no shards."""

    def __init__(self, environment: Environment, policy: Policy, words: Sequence[str] = ()) -> None:
        self.environment, self._words = environment, list(words)
        self.session, remark = opened(environment)
        self.remarks = [remark] if remark else []
        external.require(environment.adapter, "policy-probe")
        self._name = policy.name
        self._revision, content = handed_on(environment.project, policy)
        self._key = ["third party's measurement", policy.name, self._revision, content, self._words]

    def words(self, output: Path, force: bool = False) -> list[str]:
        """The adapter's call."""
        manifest = external.manifest_for(self.session, self.environment.manifest.path)
        return external.probe_words(manifest, self._name, self._revision, output, force, self._words)

    def stored(self) -> Measurement | None:
        hit = self.session.recall(self._key)
        return None if hit is None else Measurement(hit.value, True)

    def measure(self, progress: object = None) -> Measurement:
        """The protocol has no way to report `progress`."""
        return self.stored() or Measurement(self.session.remember(self._key, self._record), False)

    def _record(self) -> dict[str, Any]:
        import tempfile

        from anarres.measure.records.measure import measure

        adapter = self.environment.adapter
        # A qualification that could be stored shows that the source needs no server, so any is the policy's.
        self.session.trusts_servers = stored_qualification(self.environment) is not None
        with tempfile.TemporaryDirectory() as scratch:
            output = Path(scratch, "measurement")
            done = external.observe(self.session, adapter, self.words(output), scratch=scratch)
            if done.status or not output.exists():
                cause = done.failure() if done.status else "it wrote no output"
                raise WorkerError(f"{adapter.executable} probe-source failed: {cause}")
            record = measure(output)
        require_unedited(
            self.session.project, self.session.source["path"], self.environment.manifest.revision
        )
        if not record.get("ready", True) or "repair" in record.get("status_counts", {}):
            self.session.spoil()  # its infrastructure may have failed
        return record
