"""The optional capability `describe`, by which a third party's adapter joins the gate."""

from typing import Any

from anarres.errors import AnarresError
from anarres.gate.describe import environment_target
from anarres.gate.envelope import checked_envelope
from anarres.project.environment import Environment
from anarres.runner import external
from anarres.runner.registry import BUILT_IN
from anarres.runner.session import Session
from anarres_adapters.api.format import Format

# The core reads these keys in its own way, and would pass over a third party's change to them.
_OURS = ("packages", "trace", "error")


def describe_source(
    environment: Environment, adapter: Format, session: Session
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The envelope and the lock file's entries. An adapter prints an envelope, or an object with both."""
    words = ["describe-source", "--manifest", str(environment.manifest.path)]
    done = external.observe(session, adapter, words, environment.settings.timeout)
    origin = f"{adapter.executable} describe-source"
    if done.status:
        raise AnarresError(f"{origin} failed: {done.failure()}")
    match external.printed_json(done, origin):
        case {"envelope": envelope, "entries": dict(entries)}:
            if not all(isinstance(entry, dict) for entry in entries.values()):
                raise AnarresError(f"{origin}: each of `entries` must be an object. Mend the adapter.")
            if adapter.descriptor.name not in BUILT_IN:
                entries = {name: _locked(entry, environment.settings.gate) for name, entry in entries.items()}
            return checked_envelope(envelope, origin), entries
        case envelope:
            return checked_envelope(envelope, origin), {}


def _locked(entry: dict[str, Any], gate: str) -> dict[str, Any]:
    """A third party's entry as the lock file holds it."""
    if isinstance(entry.get("error"), str):
        return entry
    kept = {key: value for key, value in entry.items() if key != "content" or gate == "behavior"}
    return {f"adapter.{key}" if key in _OURS else key: value for key, value in kept.items()}


def description(environment: Environment) -> dict[str, Any]:
    """What a built-in adapter prints for `describe-source`, replaying any committed traces."""
    environment.refuse(environment.issues())
    target = environment_target(environment)
    fresh = target.describe(None if target.paths.missing() else target.paths.read())
    failures = {name: {"error": failure["error"]} for name, failure in fresh.failures.items()}
    return {"envelope": fresh.snapshot.envelope, "entries": fresh.snapshot.entries | failures}
