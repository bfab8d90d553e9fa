"""Finding a `Format` by its name: a third party's executable on PATH, or a built-in one."""

import functools
import os
from typing import TYPE_CHECKING

from anarres.errors import AnarresError, suggestion
from anarres.runner.interpreters import on_path
from anarres_adapters.api.format import EXECUTABLE_PREFIX, Format
from anarres_adapters.formats import FORMATS, load_format

if TYPE_CHECKING:
    from anarres.runner.executable import ExecutableFormat

SERVING = "ANARRES_BUILT_IN"
"""A variable that names the built-in format whose executable is running, so that it never calls another."""


def find_adapter(name: str) -> Format:
    """The first `anarres-NAME` on PATH, else the built-in format of that name."""
    return _find(name, os.environ.get("PATH", ""), os.environ.get(SERVING) == name)


@functools.cache
def _find(name: str, path: str, only_built_in: bool) -> Format:
    built_in = load_format(name) if name in FORMATS else None
    executable = None if only_built_in or "/" in name else next(on_path(EXECUTABLE_PREFIX + name), None)
    if executable is not None and not _is_ours(executable):
        from anarres.runner.executable import ExecutableFormat, read_descriptor

        return ExecutableFormat(executable, read_descriptor(name, executable), built_in)
    if built_in:
        return built_in
    advice = suggestion(name, installed_names()) or " Install it, or see `anarres adapter list`."
    raise AnarresError(
        f"the adapter `{name}` is not built in, and no `{EXECUTABLE_PREFIX}{name}` is on PATH.{advice}"
    )


def _is_ours(executable: str) -> bool:
    """Whether this is one of the scripts that we install, which need no process to be started."""
    with open(executable, "rb") as script:
        return b"from anarres_cli.executables import" in script.read(2048)


def as_executable(name: str) -> "ExecutableFormat":
    """The adapter as a program to call, even if it is built in."""
    import sysconfig

    from anarres.runner.descriptor import descriptor_file
    from anarres.runner.executable import ExecutableFormat

    adapter = find_adapter(name)
    if isinstance(adapter, ExecutableFormat):
        return adapter
    script = f"{sysconfig.get_path('scripts')}/{EXECUTABLE_PREFIX}{name}"
    return ExecutableFormat(script, descriptor_file(adapter.descriptor), adapter)


def may_share_contracts(name: str) -> bool:
    """Whether an adapter's records could compare with another's. A built-in one's name it as the producer."""
    return name not in FORMATS


def installed_names() -> list[str]:
    folders = (
        folder for folder in os.get_exec_path() if os.path.isdir(folder) and os.access(folder, os.R_OK)
    )
    files = {name for folder in folders for name in os.listdir(folder) if name.startswith(EXECUTABLE_PREFIX)}
    return sorted({*FORMATS, *(name.removeprefix(EXECUTABLE_PREFIX) for name in files if any(on_path(name)))})


def format_of_id(word: str) -> tuple[Format, str] | None:
    """The built-in format that has ids which look like this word, and the URI of that id."""
    for adapter in map(load_format, FORMATS):
        if adapter.id_scheme and (word.startswith(adapter.id_scheme) or adapter.looks_like_id(word)):
            return adapter, adapter.id_scheme + word.removeprefix(adapter.id_scheme)
    return None
