"""Where a Harbor source is."""

import os

from anarres_adapters.api.protocol import Descriptor, Source
from anarres_adapters.common.errors import AnarresError

DESCRIPTOR = Descriptor(
    name="harbor",
    version="1",
    domain="terminal",
    source_formats=("harbor-task",),
    capabilities=("describe", "policy-probe", "source-qualification"),
)
INSTALL = (
    "Install `harbor>=0.26` in a virtualenv of Python 3.12 or later, and name that in the `python` setting."
)


def locate(uri: str, folder: str) -> Source:
    if "://" in uri:
        raise AnarresError(f"`{uri}` is not a Harbor source. Give the path of a task, or a folder of tasks.")
    path = os.path.normpath(os.path.join(folder, uri))
    if os.path.isfile(path):
        raise AnarresError(f"`{uri}` is a file. Give the folder of a task, or a folder of tasks.")
    return Source(uri=uri, path=path, module=None, name=None, import_roots=[])


def needs(source: Source, python: str) -> list[str]:
    from anarres_adapters.common.requirements import is_installed

    if is_installed("harbor", python):
        return []
    return [
        f"The gate needs nothing more. `qualify` and `probe` need Harbor, which {python} lacks. {INSTALL}"
    ]
