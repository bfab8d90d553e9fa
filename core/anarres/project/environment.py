"""An environment: a manifest, joined with its adapter, source, settings and interpreter."""

import os
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

from anarres.common.invalid_file import InvalidFile, LineError
from anarres.errors import AnarresError
from anarres.project.manifest import Manifest
from anarres.repo.missing import affecting, explain
from anarres.runner.registry import find_adapter
from anarres.runner.session import Session, Subject
from anarres_adapters.api.format import Format
from anarres_adapters.api.protocol import Source

if TYPE_CHECKING:
    from anarres.project.project import Project


class Issue(NamedTuple):
    """Why a well-formed manifest cannot be used."""

    key: tuple[str, ...]
    message: str


class Environment:
    def __init__(self, project: "Project", manifest: Manifest) -> None:
        self.project, self.manifest = project, manifest
        self.id = manifest.environment_id
        self.folder = manifest.path.parent
        self.settings = project.settings.of(self.id)

    @cached_property
    def adapter(self) -> Format:
        return find_adapter(self.manifest.adapter)

    @cached_property
    def source(self) -> Source:
        """The source in the working tree."""
        return self.adapter.locate(self.manifest.uri, str(self.folder))

    @cached_property
    def python(self) -> str:
        return self.project.python(self.settings.python, self.folder)

    def session(self, source: Source | None = None, export: tuple[str, str] | None = None) -> Session:
        """A session on the working tree. `anarres.project.revision.opened` gives one on the pin."""
        descriptor = self.adapter.descriptor
        subject = Subject(
            source or self.source,
            str(self.folder),
            self.python,
            self.settings.timeout,
            f"{descriptor.name} {descriptor.version}",
            self.adapter.preload,
            export,
            self.manifest.path,
        )
        return Session(self.project, subject)

    def issues(self) -> list[Issue]:
        """Why this manifest does not fit its adapter or its source. No code of the source runs."""
        return [*self.adapter_issues(), *self.source_issues()]

    def adapter_issues(self) -> list[Issue]:
        try:
            descriptor = self.adapter.descriptor
        except AnarresError as error:
            return [Issue(("adapter",), str(error))]
        allowed = {
            "adapter_version": (descriptor.version,),
            "domain": (descriptor.domain,),
            "native_format": descriptor.source_formats,
        }
        return [
            Issue(
                (key,),
                f"`{key}` is `{getattr(self.manifest, key)}`, and the {descriptor.name} adapter here has "
                f"{' or '.join(f'`{value}`' for value in values) or 'none'}. "
                "Write that, or install the adapter that this manifest was made for.",
            )
            for key, values in allowed.items()
            if getattr(self.manifest, key) not in values
        ]

    def source_issues(self) -> list[Issue]:
        issues, uri = self._issues_locating(), self.manifest.uri
        if issues and "://" not in uri:
            path = os.path.realpath(self.folder / uri)
            if missing := affecting(self.project.contents.not_checked_out(), path):
                return [Issue(("source", "uri"), explain(missing))]
        return issues

    def _issues_locating(self) -> list[Issue]:
        uri = self.manifest.uri
        if "://" not in uri and not os.path.exists(os.path.normpath(self.folder / uri)):
            return [Issue(("source", "uri"), f"the source `{uri}` is missing. Give its path from this file.")]
        try:
            self.adapter  # noqa: B018 - its absence is the adapter's issue
        except AnarresError:
            return []
        try:
            self.source  # noqa: B018
        except AnarresError as error:
            return [Issue(("source", "uri"), str(error))]
        return []

    def refuse(self, issues: list[Issue]) -> None:
        """Raise `InvalidFile` if there are any."""
        if issues:
            problems = [LineError(self.manifest.line_of(*issue.key), issue.message) for issue in issues]
            raise InvalidFile(self.manifest.path, problems)
