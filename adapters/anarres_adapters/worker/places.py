"""Whose a file is: Python's, an installed package's, ours or the project's."""

import os
import sys
from collections.abc import Iterable

_STANDARD = os.path.join(os.path.dirname(os.__file__), "")
_OURS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")
_SYSTEM = ("/bin/", "/etc/", "/lib/", "/lib64/", "/nix/", "/sbin/", "/usr/", "/var/cache/")


def is_installed(path: str) -> bool:
    return "/site-packages/" in f"{path}/" or "/dist-packages/" in f"{path}/"


def is_standard(path: str) -> bool:
    return path.startswith("<") or (f"{path}/".startswith(_STANDARD) and not is_installed(path))


def is_ours(path: str) -> bool:
    return f"{path}/".startswith(_OURS)


def is_kernel(path: str) -> bool:
    return f"{path}/".startswith(("/proc/", "/sys/", "/dev/")) and not path.startswith("/dev/shm/")


def is_system(path: str, prefixes: Iterable[str] = (sys.prefix, sys.base_prefix)) -> bool:
    """Whether it belongs to the operating system, or to the Python that is installed under `prefixes`."""
    of_python = (f"{prefix}/{name}/" for prefix in prefixes for name in ("bin", "lib", "pyvenv.cfg"))
    return f"{path}/".startswith((*_SYSTEM, *of_python)) and not path.startswith("/usr/src/")


def is_users(path: str) -> bool:
    return not (is_installed(path) or is_standard(path) or is_ours(path))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(os.path.join(folder, ""))
