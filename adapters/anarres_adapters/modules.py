"""Finding a Python source on disk without importing it."""

import os

from anarres_adapters.errors import AnarresError


def _is_package(folder: str) -> bool:
    return os.path.isfile(os.path.join(folder, "__init__.py"))


def import_root(folder: str) -> str:
    """The folder that belongs on the import path: this one or, for a package, the one above its top."""
    while _is_package(folder) and os.path.dirname(folder) != folder:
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
    """Where `module` lies from a manifest's folder (None: it must be installed), and its import roots.

    The path is that of the top-level package, or the manifest's own package where that holds the module.
    """
    roots = [import_root(folder)]
    if os.path.isdir(source_layout := os.path.join(folder, "src")):
        roots.append(source_layout)
    for root in roots:
        stem = os.path.join(root, *module.split("."))
        top = os.path.join(root, module.partition(".")[0])
        if _is_package(stem) or os.path.isfile(f"{stem}.py"):
            if _is_package(folder) and f"{stem}/".startswith(f"{folder}/"):
                return folder, roots
            return (top if os.path.isdir(top) and (top != stem or _is_package(top)) else f"{top}.py"), roots
    return None, roots


def is_module_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))
