"""Whose a file is: Python's, an installed package's, ours or the project's."""

import os

_STANDARD = os.path.join(os.path.dirname(os.__file__), "")
_OURS = os.path.join(os.path.dirname(os.path.dirname(__file__)), "")


def is_installed(path: str) -> bool:
    return "/site-packages/" in f"{path}/" or "/dist-packages/" in f"{path}/"


def is_standard(path: str) -> bool:
    return path.startswith("<") or (f"{path}/".startswith(_STANDARD) and not is_installed(path))


def is_ours(path: str) -> bool:
    return f"{path}/".startswith(_OURS)


def is_users(path: str) -> bool:
    return not (is_installed(path) or is_standard(path) or is_ours(path))


def is_within(path: str, folder: str) -> bool:
    return f"{path}/".startswith(os.path.join(folder, ""))
