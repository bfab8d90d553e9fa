"""Finding a Python source on disk without importing it."""

import os
from collections.abc import Iterator

from anarres_adapters.common.errors import AnarresError


def is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def import_root(folder: str) -> str:
    """The folder that belongs on the import path: this one or, for a package, the one above its top."""
    while is_package(folder) and os.path.dirname(folder) != folder:
        folder = os.path.dirname(folder)
    return folder


def name_of(path: str) -> tuple[str, str]:
    """The dotted name of a module's file or a package's folder, and the root that it is imported from."""
    root = import_root(os.path.dirname(path))
    name = os.path.relpath(path, root).removesuffix(".py").removesuffix("/__init__")
    if "." in name:
        raise AnarresError(f"Python cannot import `{name}`, which has a dot in its name. Rename it.")
    return name.replace(os.sep, "."), root


def find(module: str, folder: str) -> tuple[str | None, list[str]]:
    """Where `module` lies in a manifest's project (None: it must be installed), and its import roots.

    The path is that of the top-level package, or the manifest's own package where that holds the module.
    """
    own = [import_root(folder), *_source_layout(folder)]
    for root in [
        *own,
        *(root for project in _projects_above(folder) for root in (project, *_source_layout(project))),
    ]:
        roots = list(dict.fromkeys([*own, root]))
        stem = os.path.join(root, *module.split("."))
        top = os.path.join(root, module.partition(".")[0])
        if is_package(stem) or os.path.isfile(f"{stem}.py"):
            if is_package(folder) and f"{stem}/".startswith(f"{folder}/"):
                return folder, roots
            return (top if os.path.isdir(top) and (top != stem or is_package(top)) else f"{top}.py"), roots
    return None, own


def _source_layout(folder: str) -> list[str]:
    return list(filter(os.path.isdir, [os.path.join(folder, "src")]))


def _projects_above(folder: str) -> Iterator[str]:
    """The folders with a `pyproject.toml`, up to and with the top of the repository or of a pinned commit."""
    while folder != (parent := os.path.dirname(folder)):
        is_top = os.path.exists(f"{folder}/.git") or parent.endswith("/.anarres/commits")
        if is_top or os.path.isfile(f"{folder}/pyproject.toml"):
            yield folder
        if is_top:
            return
        folder = parent


def places(root: str, module: str) -> Iterator[tuple[str, str]]:
    """The files that could be `module` in a project, as Python prefers them, each with its import root."""
    for base in (root, os.path.join(root, "src")):
        stem = os.path.join(base, *module.split("."))
        yield os.path.join(stem, "__init__.py"), base
        yield f"{stem}.py", base


def is_module_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))
