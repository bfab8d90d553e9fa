"""Whether an interpreter has a package, and in a version that we support."""

import re
import sys
from pathlib import Path

from anarres_adapters.common.errors import AnarresError


def is_installed(package: str, python: str) -> bool:
    """Goes by the names in site-packages, since `inspect` runs nothing."""
    prefix = Path(python).parent.parent
    folders = [*prefix.glob("lib/python3*/*-packages"), *prefix.glob("local/lib/python3*/*-packages")]
    return any(entry.name.partition("-")[0] == package for folder in folders for entry in folder.iterdir())


def require_version(package: str, installed: str | None, least: str, below: str) -> None:
    """In the worker: raise unless `least <= installed < below`. An unknown version passes."""
    if installed and not release(least) <= release(installed) < release(below):
        name = package.lower()
        raise AnarresError(
            f"{sys.executable} has {package} {installed}, and anarres supports {least} up to but not "
            f"including {below}. Run `pip install '{name}>={least},<{below}'` there, or name another "
            "interpreter in the `python` setting."
        )


def release(version: str) -> tuple[int, ...]:
    """The major, minor and patch numbers. A pre-release counts as its release."""
    numbers = re.findall(r"\d+", re.split(r"[^\d.]", version)[0])
    return tuple(map(int, [*numbers, "0", "0", "0"][:3]))
