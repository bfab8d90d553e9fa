"""Qualifying an environment at its pin, from the store when nothing that it depends on has changed."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from anarres.environment import Environment
from anarres.errors import UsageError
from anarres.probing.arguments import Parsed, parse
from anarres.revision import opened
from anarres.session import Session
from anarres_adapters.measuring import Check, Qualification


class Qualified(NamedTuple):
    report: dict[str, Any]
    """What `qualify --json` prints: `ready`, `qualification_checks`, `tasks`, and the adapter's fields."""
    cached: bool
    remark: str | None

    @property
    def ready(self) -> bool:
        return bool(self.report["ready"])

    @property
    def failures(self) -> list[Check]:
        """The error-level checks that failed."""
        return [check for check in self.report["qualification_checks"] if is_failure(check)]


def is_failure(check: Check) -> bool:
    return check["status"] == "fail" and check["severity"] == "error"


def qualify(environment: Environment, words: Sequence[str] = (), folder: Path | None = None) -> Qualified:
    """`words` follow those of the settings, and their paths start from `folder` (the project's root)."""
    session, remark = opened(environment)
    arguments = arguments_of(environment, words, folder)
    hit = session.recall(_key(environment, session, arguments))
    result = hit.value if hit else qualification_in(environment, session, arguments)
    return Qualified(_report(environment, result), hit is not None, remark)


def stored_qualification(environment: Environment, words: Sequence[str] = ()) -> Qualified | None:
    """What `qualify` would give if it had nothing to compute. Raises as it does for a source off its pin."""
    session, remark = opened(environment)
    hit = session.recall(_key(environment, session, arguments_of(environment, words)))
    return None if hit is None else Qualified(_report(environment, hit.value), True, remark)


def arguments_of(environment: Environment, words: Sequence[str] = (), folder: Path | None = None) -> Parsed:
    root = environment.project.root
    try:
        own = parse(environment, "qualify", (environment.settings.qualify, root))
    except UsageError as error:
        raise UsageError(
            f"pyproject.toml: `qualify` of the environment `{environment.id}`: {error}"
        ) from None
    if not words:
        return own
    return parse(environment, "qualify", (environment.settings.qualify, root), (words, folder or root))


def qualification_in(environment: Environment, session: Session, arguments: Parsed) -> Qualification:
    """The adapter's own result, as part of whatever else `session` is doing."""
    module = environment.adapter.module("qualify")

    def compute() -> Qualification:
        result: Qualification = module.qualify(session, arguments.values)
        if result.get("transient"):
            session.spoil()
        return result

    return session.remember(_key(environment, session, arguments), compute)


def _key(environment: Environment, session: Session, arguments: Parsed) -> list[Any]:
    module = environment.adapter.module("qualify")
    if hasattr(module, "refuse"):  # here, so that no stored result gets past it
        module.refuse(arguments.values)
    revision, unchecked = environment.manifest.revision, arguments.values["unchecked"]
    return ["qualification", revision, session.content(), arguments.recorded, unchecked]


def _report(environment: Environment, result: Qualification) -> dict[str, Any]:
    return {
        "environment_id": environment.id,
        "adapter": environment.manifest.adapter,
        "source_revision": environment.manifest.revision,
        "ready": not any(map(is_failure, result["checks"])),
        "qualification_checks": result["checks"],
        "tasks": result.get("tasks", []),
        **result.get("extra", {}),
    }
