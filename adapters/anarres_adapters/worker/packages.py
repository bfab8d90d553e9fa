"""The versions of the installed distributions that this process has imported.

`importlib.metadata.packages_distributions` reads every distribution's file list, which takes longer than
describing an environment; folder names answer for nearly all.
"""

import functools
import os
import sys

from anarres_adapters.worker import watch
from anarres_adapters.worker.places import is_installed

_AT_START = frozenset(sys.modules)


def imported() -> dict[str, str]:
    """Versions by distribution name."""
    found = (provider(name) for name in list(sys.modules) if "." not in name and name not in _AT_START)
    return dict(sorted(pair for pair in found if pair))


def provider(module: str) -> tuple[str, str] | None:
    """The name and version of the distribution that an imported top-level module comes from."""
    path = watch.module_file(module)
    return _provider(module, path) if path and not module.startswith("_") else None


@functools.cache
def _provider(module: str, path: str) -> tuple[str, str] | None:
    folder = os.path.dirname(path)
    if os.path.basename(path).startswith("__init__."):
        folder = os.path.dirname(folder)
    if not is_installed(folder):
        return None
    with watch.unobserved():
        distributions = _distributions(folder)
        name = _normal(module)
        if name not in distributions:
            name = next((n for n, (_, info) in distributions.items() if module in _top_level(info)), "")
    return (name, distributions[name][0]) if name else None


def _normal(name: str) -> str:
    return name.lower().replace("_", "-").replace(".", "-")


@functools.cache
def _distributions(folder: str) -> dict[str, tuple[str, str]]:
    found = {}
    for entry in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        stem, suffix = os.path.splitext(entry)
        if suffix in (".dist-info", ".egg-info") and "-" in stem:
            name, version = stem.split("-")[:2]
            found[_normal(name)] = (version, os.path.join(folder, entry))
    return found


@functools.cache
def _top_level(info: str) -> frozenset[str]:
    for listing in ("top_level.txt", "RECORD"):
        if os.path.isfile(path := os.path.join(info, listing)):
            with open(path, encoding="utf-8", errors="replace") as lines:
                return frozenset(line.strip().partition("/")[0].partition(".")[0] for line in lines)
    return frozenset()
