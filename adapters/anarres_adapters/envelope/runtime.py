"""The envelope's `runtime`: the interpreter and machine that gathered it."""

import os
import sys
from typing import Any

from anarres_adapters.worker.places import is_installed

FRAMEWORKS = ("gymnasium", "jax", "jaxlib", "numpy", "torch")


def runtime() -> dict[str, Any]:
    """All but `package_version`, which the core adds: nothing of ours is installed here."""
    system = os.uname()
    return {
        "component": "anarres-ci",
        "language": "python",
        "language_version": sys.version.split()[0],
        "os": "macos" if system.sysname == "Darwin" else system.sysname.lower(),
        "os_version": system.release,
        "arch": system.machine,
        "framework_versions": framework_versions(),
    }


def framework_versions() -> dict[str, str]:
    """From the names of `.dist-info` folders: importing importlib.metadata costs more than a describe."""
    versions: dict[str, str] = {}
    for folder in filter(os.path.isdir, filter(is_installed, sys.path)):
        for entry in os.listdir(folder):
            name, _, version = entry.removesuffix(".dist-info").partition("-")
            if entry.endswith(".dist-info") and name.lower() in FRAMEWORKS:
                versions.setdefault(name.lower(), version)
    return dict(sorted(versions.items()))
