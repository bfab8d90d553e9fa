"""The optional capability `describe`, by which a third party's adapter joins the gate."""

from typing import Any

from anarres.adapters import external
from anarres.adapters.registry import Adapter
from anarres.describing import environment_target
from anarres.envelope import checked_envelope
from anarres.environment import Environment
from anarres.errors import AnarresError


def describe_source(
    environment: Environment, adapter: Adapter
) -> tuple[dict[str, Any], dict[str, dict[str, Any]]]:
    """The envelope and the lock file's entries. An adapter prints an envelope, or an object with both."""
    words = ["describe-source", "--manifest", str(environment.manifest.path)]
    done = external.capture(adapter, words, environment.settings.timeout)
    origin = f"{adapter.executable} describe-source"
    if done.status:
        raise AnarresError(f"{origin} failed: {done.failure()}")
    match external.printed_json(done, origin):
        case {"envelope": envelope, "entries": dict(entries)}:
            if not all(isinstance(entry, dict) for entry in entries.values()):
                raise AnarresError(f"{origin}: each of `entries` must be an object. Mend the adapter.")
            return checked_envelope(envelope, origin), entries
        case envelope:
            return checked_envelope(envelope, origin), {}


def description(environment: Environment) -> dict[str, Any]:
    """What a built-in adapter prints for `describe-source`, replaying any committed traces."""
    environment.refuse(environment.issues())
    target = environment_target(environment)
    fresh = target.describe(None if target.paths.missing() else target.paths.read())
    failures = {name: {"error": cause} for name, cause in fresh.failures.items()}
    return {"envelope": fresh.snapshot.envelope, "entries": fresh.snapshot.entries | failures}
