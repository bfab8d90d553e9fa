"""In the worker: importing a package's ASGI application, whichever way the package expects."""

import importlib.machinery
import importlib.util
import os
import sys
from functools import reduce
from typing import Any

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.formats.openenv.package import Package
from anarres_adapters.worker.imports import import_source


def application(package: Package) -> Any:
    """Some packages load only from inside their folder, and others only as a member of a package."""
    module, _, attribute = package["app"].partition(":")
    names = [
        name.replace("-", "_").replace(".", "_")
        for name in (os.path.basename(package["path"]), package["name"])
    ]
    if "." in module and module.partition(".")[0] in names and not _holds(package, module.partition(".")[0]):
        module = module.partition(".")[2]
    errors: list[ImportError] = []
    for parent in dict.fromkeys(["", *names]):
        before = set(sys.modules)
        try:
            source = package["source"].copy()
            source["module"] = _within(parent, module, package["path"])
            loaded = import_source(source)
        except ImportError as error:
            errors.append(error)
            _forget(sys.modules.keys() - before, package["path"])
            continue
        try:
            return reduce(getattr, attribute.split("."), loaded)
        except AttributeError:
            raise AnarresError(f"`{module}` has no `{attribute}`. Correct `app` in openenv.yaml.") from None
    if isinstance(errors[0], ModuleNotFoundError) and f"{module}.".startswith(f"{errors[0].name}."):
        raise AnarresError(f"the package has no module `{module}`. Name its server as `app` in openenv.yaml.")
    raise _real_cause(errors, names)


def _holds(package: Package, name: str) -> bool:
    return any(os.path.isdir(os.path.join(package["path"], layout, name)) for layout in (".", "src"))


def _within(parent: str, module: str, path: str) -> str:
    """Import the folder under the name `parent`, which a clone or an exported commit need not have."""
    if not parent:
        return module
    if parent not in sys.modules:
        start = os.path.join(path, "__init__.py")
        loader = importlib.machinery.SourceFileLoader(parent, start) if os.path.isfile(start) else None
        spec = importlib.machinery.ModuleSpec(
            parent, loader, origin=start if loader else None, is_package=True
        )
        spec.submodule_search_locations, spec.has_location = [path], loader is not None
        sys.modules[parent] = importlib.util.module_from_spec(spec)
        if loader:
            loader.exec_module(sys.modules[parent])
    return f"{parent}.{module}"


def _forget(names: set[str], path: str) -> None:
    """Drop what a failed try imported from the package, or the next would meet its classes twice."""
    for name in names:
        spec = getattr(sys.modules[name], "__spec__", None)
        if spec and f"{spec.origin or ''}".startswith(os.path.join(path, "")):
            del sys.modules[name]


def _real_cause(errors: list[ImportError], names: list[str]) -> ImportError:
    """The first error that does not just come from importing the package the wrong way."""
    real = (error for error in errors if "relative import" not in str(error) and error.name not in names)
    return next(real, errors[-1])
