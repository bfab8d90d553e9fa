"""Which adapter answers to a name."""

import functools
import importlib
import os
from typing import Any, NamedTuple

from anarres.errors import AnarresError, suggestion
from anarres.runner.interpreters import on_path
from anarres_adapters.api.protocol import Descriptor, Source

BUILT_IN = ("gymnasium", "harbor", "openenv", "rlmesh", "robomimic")
PREFIX = "anarres-"


class Adapter(NamedTuple):
    descriptor: Descriptor
    executable: str | None = None
    """A third party's program; None for one of ours."""

    @property
    def built_in(self) -> bool:
        return self.executable is None

    def module(self, operation: str) -> Any:
        """A built-in adapter's `source`, `describe`, `qualify` or `probe`."""
        return _module(self.descriptor.name, operation)

    def optional(self, function: str) -> Any:
        """One of the functions that a built-in adapter's `source` may have, or None."""
        return getattr(self.module("source"), function, None) if self.built_in else None

    def locate(self, uri: str, folder: str) -> Source:
        if self.built_in:
            source: Source = self.module("source").locate(uri, folder)
            return source
        path = None if "://" in uri else os.path.normpath(os.path.join(folder, uri))
        return Source(uri=uri, path=path, module=None, name=None, import_roots=[])


def _module(name: str, operation: str) -> Any:
    return importlib.import_module(f"anarres_adapters.formats.{name}.{operation}")


def built_in(name: str) -> Adapter:
    return Adapter(_module(name, "source").DESCRIPTOR)


def is_ours(executable: str) -> bool:
    """Whether this is one of the scripts that we install, which need no process to be started."""
    with open(executable, "rb") as script:
        return b"from anarres_cli.executables import" in script.read(2048)


def executable_adapter(name: str) -> Adapter:
    """The adapter as a program to call, even if it is one of ours."""
    import sysconfig

    adapter = find_adapter(name)
    return adapter._replace(
        executable=adapter.executable or f"{sysconfig.get_path('scripts')}/{PREFIX}{name}"
    )


def installed_names() -> list[str]:
    folders = (
        folder for folder in os.get_exec_path() if os.path.isdir(folder) and os.access(folder, os.R_OK)
    )
    files = {name for folder in folders for name in os.listdir(folder) if name.startswith(PREFIX)}
    return sorted({*BUILT_IN, *(name.removeprefix(PREFIX) for name in files if any(on_path(name)))})


def find_adapter(name: str) -> Adapter:
    """The first `anarres-NAME` on PATH, else ours of that name."""
    # Ours cannot use a third party's of the same name while they run as executables themselves.
    return _find(name, os.environ.get("PATH", ""), os.environ.get("ANARRES_BUILT_IN") == name)


@functools.cache
def _find(name: str, path: str, only_ours: bool) -> Adapter:
    executable = None if only_ours or "/" in name else next(on_path(PREFIX + name), None)
    if executable is not None and not is_ours(executable):
        from anarres.runner.external import read_descriptor

        return Adapter(read_descriptor(name, executable), executable)
    if name in BUILT_IN:
        return built_in(name)
    advice = suggestion(name, installed_names()) or " Install it, or see `anarres adapter list`."
    raise AnarresError(f"the adapter `{name}` is not built in, and no `{PREFIX}{name}` is on PATH.{advice}")
