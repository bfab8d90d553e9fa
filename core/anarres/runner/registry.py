"""Which adapter answers to a name."""

import functools
import os
from typing import TYPE_CHECKING, NoReturn

from anarres.errors import AnarresError, suggestion
from anarres.runner.interpreters import on_path
from anarres_adapters.api.format import Descriptor, Format
from anarres_adapters.api.protocol import DescribeRequest, Gathered, Session, Source
from anarres_adapters.formats import FORMATS, load_format

if TYPE_CHECKING:
    from anarres_adapters.api.drift import DriftRules

BUILT_IN = tuple(FORMATS)
PREFIX = "anarres-"


class ExecutableFormat(Format):
    """A third party's `anarres-NAME`."""

    def __init__(self, descriptor: Descriptor, executable: str) -> None:
        self.descriptor, self.executable = descriptor, executable

    def locate(self, uri: str, folder: str) -> Source:
        path = None if "://" in uri else os.path.normpath(os.path.join(folder, uri))
        return Source(uri=uri, path=path, module=None, name=None, import_roots=[])

    def describe(self, session: Session, request: DescribeRequest) -> Gathered:
        raise TypeError("an executable is called through `anarres.runner.external`")

    def drift_rules(self) -> "DriftRules":
        from anarres_adapters.drift.third_party import DRIFT

        name = self.descriptor.name  # one that replaces a built-in format prints that format's entries
        return load_format(name).drift_rules() if name in BUILT_IN else DRIFT

    def qualifier(self) -> NoReturn:
        raise TypeError("an executable parses its own options")

    prober = qualifier


def is_ours(executable: str) -> bool:
    """Whether this is one of the scripts that we install, which need no process to be started."""
    with open(executable, "rb") as script:
        return b"from anarres_cli.executables import" in script.read(2048)


def executable_adapter(name: str) -> Format:
    """The adapter as a program to call, even if it is one of ours."""
    import sysconfig

    adapter = find_adapter(name)
    return ExecutableFormat(
        adapter.descriptor, adapter.executable or f"{sysconfig.get_path('scripts')}/{PREFIX}{name}"
    )


def installed_names() -> list[str]:
    folders = (
        folder for folder in os.get_exec_path() if os.path.isdir(folder) and os.access(folder, os.R_OK)
    )
    files = {name for folder in folders for name in os.listdir(folder) if name.startswith(PREFIX)}
    return sorted({*BUILT_IN, *(name.removeprefix(PREFIX) for name in files if any(on_path(name)))})


def find_adapter(name: str) -> Format:
    """The first `anarres-NAME` on PATH, else ours of that name."""
    # Ours cannot use a third party's of the same name while they run as executables themselves.
    return _find(name, os.environ.get("PATH", ""), os.environ.get("ANARRES_BUILT_IN") == name)


@functools.cache
def _find(name: str, path: str, only_ours: bool) -> Format:
    executable = None if only_ours or "/" in name else next(on_path(PREFIX + name), None)
    if executable is not None and not is_ours(executable):
        from anarres.runner.external import read_descriptor

        return ExecutableFormat(read_descriptor(name, executable), executable)
    if name in BUILT_IN:
        return load_format(name)
    advice = suggestion(name, installed_names()) or " Install it, or see `anarres adapter list`."
    raise AnarresError(f"the adapter `{name}` is not built in, and no `{PREFIX}{name}` is on PATH.{advice}")
