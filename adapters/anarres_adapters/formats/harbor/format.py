"""The Harbor format."""

import os
from typing import TYPE_CHECKING, Any

from anarres_adapters.api.format import Descriptor, Format
from anarres_adapters.api.protocol import DescribeRequest, Gathered, Session, Source
from anarres_adapters.common.errors import AnarresError

if TYPE_CHECKING:
    from anarres_adapters.api.drift import DriftRules
    from anarres_adapters.api.measuring import Prober, Qualifier


class HarborFormat(Format):
    descriptor = Descriptor("harbor", version="1", domain="terminal", source_formats=("harbor-task",))
    example_policy = "harbor:AGENT --policy-revision REVISION"

    def locate(self, uri: str, folder: str) -> Source:
        if "://" in uri:
            raise AnarresError(
                f"`{uri}` is not a Harbor source. Give the path of a task, or a folder of tasks."
            )
        path = os.path.normpath(os.path.join(folder, uri))
        if os.path.isfile(path):
            raise AnarresError(f"`{uri}` is a file. Give the folder of a task, or a folder of tasks.")
        return Source(uri=uri, path=path, module=None, name=None, import_roots=[])

    def missing_packages(self, python: str) -> list[str]:
        from anarres_adapters.common.requirements import is_installed
        from anarres_adapters.formats.harbor.options import INSTALL

        if is_installed("harbor", python):
            return []
        return [
            f"The gate needs nothing more. `qualify` and `probe` need Harbor, which {python} lacks. {INSTALL}"
        ]

    def describe(self, session: Session, request: DescribeRequest) -> Gathered:
        from anarres_adapters.formats.harbor.describe import describe

        return describe(session, request)

    def drift_rules(self) -> "DriftRules":
        from anarres_adapters.formats.harbor.drift import DRIFT

        return DRIFT

    def qualifier(self) -> "Qualifier[Any]":
        from anarres_adapters.formats.harbor.task_set import QUALIFIER

        return QUALIFIER

    def prober(self) -> "Prober[Any]":
        from anarres_adapters.formats.harbor.task_set import PROBER

        return PROBER


FORMAT = HarborFormat()
