"""Where a factory is."""

from anarres_adapters.api.protocol import Descriptor, Source
from anarres_adapters.common import modules
from anarres_adapters.common.errors import AnarresError

DESCRIPTOR = Descriptor(
    name="rlmesh",
    version="1",
    domain="control",
    source_formats=("rlmesh-factory",),
    capabilities=("describe", "policy-probe", "source-qualification"),
    preload=("anarres_adapters.formats.gymnasium.preload", "numpy.random"),
)
SCHEME = "python://"


def locate(uri: str, folder: str) -> Source:
    module, _, name = uri.removeprefix(SCHEME).partition(":")
    if not (uri.startswith(SCHEME) and modules.is_module_name(module) and modules.is_module_name(name)):
        raise AnarresError(f"`{uri}` does not name a factory. Write {SCHEME}MODULE:NAME.")
    path, roots = modules.find(module, folder)
    return Source(uri=uri, path=path, module=module, name=name, import_roots=roots)


def confirm(source: Source) -> None:
    from anarres_adapters.formats.rlmesh import factory

    factory.load(source)
