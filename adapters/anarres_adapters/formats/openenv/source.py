"""Where an OpenEnv source is."""

import os

from anarres_adapters.api.protocol import Descriptor, Source
from anarres_adapters.common import modules
from anarres_adapters.common.errors import AnarresError

DESCRIPTOR = Descriptor(
    name="openenv",
    version="1",
    domain="agentic",
    source_formats=("openenv",),
    capabilities=("describe", "policy-probe", "source-qualification"),
    preload=("anarres_adapters.formats.openenv.library", "openenv"),
)
PACKAGE_FILE = "openenv.yaml"


def locate(uri: str, folder: str) -> Source:
    if "://" in uri:
        raise AnarresError(
            f"an OpenEnv source is a folder with an {PACKAGE_FILE}, never an address. Give the folder's path."
        )
    path = os.path.normpath(os.path.join(folder, uri))
    if os.path.basename(path) == PACKAGE_FILE:
        path = os.path.dirname(path)
    if os.path.exists(path) and not os.path.isfile(os.path.join(path, PACKAGE_FILE)):
        raise AnarresError(
            f"`{os.path.basename(path)}` holds no {PACKAGE_FILE}. Name the folder that does as the uri "
            "(`anarres init --uri`)."
        )
    roots = [path, modules.import_root(path), *filter(os.path.isdir, [os.path.join(path, "src")])]
    return Source(uri=uri, path=path, module=None, name=None, import_roots=list(dict.fromkeys(roots)))


def needs(source: Source, python: str) -> list[str]:
    from anarres_adapters.common.requirements import is_installed

    if is_installed("openenv", python):
        return []
    return [f"openenv is not among the packages of {python}. Install it there, and what the package needs."]
