"""Text with what is particular to this machine and this run taken out: paths and addresses."""

import os
import re
import sys
from functools import lru_cache

from anarres_adapters.worker import watch

_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]{6,}")
_BEFORE = r"(?:(?<![\w.~>/-])|(?<=://))"
_ABSOLUTE = re.compile(_BEFORE + "/")
_AFTER = r"(?![\w.-])"
_LIBRARIES = r"/(?:[^/\s'\":]+/)*(?:site|dist)-packages"
# Anybody's, not only ours: a path written out in the code must read the same on every machine.
_HOMES = r"/(?:home|Users)/[\w.-]+|/root"
_TEMPORARY = r"(?:/private)?(?:/tmp|/var/folders/[^/]+/[^/]+/T)"


def portable(text: str) -> str:
    """Paths in the project or among installed packages become relative; home is `~`."""
    text = _ADDRESS.sub("", text)
    if _ABSOLUTE.search(text):
        for pattern, replacement in _replacements(os.getcwd(), tuple(sys.path)):
            text = pattern.sub(replacement, text)
    return text.encode("utf-8", "backslashreplace").decode()


def _repository(folder: str) -> str:
    with watch.unobserved():
        while folder != "/" and not os.path.exists(os.path.join(folder, ".git")):
            folder = os.path.dirname(folder)
    return folder


@lru_cache(maxsize=4)
def _replacements(root: str, import_path: tuple[str, ...]) -> list[tuple[re.Pattern[str], str]]:
    """In order: a virtualenv may lie in the project, and the project in a home or temporary folder.

    A worker starts in the project's root.
    """
    libraries = [folder for folder in import_path if folder.endswith("-packages")]
    project = [_any_of([root]), _any_of([_repository(root)])]
    relative = [_any_of(libraries), _LIBRARIES, *project, _any_of(list(import_path))]
    rows = [
        (f"(?:{folders}){ending}", replacement)
        for folders in relative
        for ending, replacement in ((r"/+(?=[\w.])", ""), (f"/?{_AFTER}", "."))
    ]
    temporary = f"(?:{_any_of([os.environ.get('TMPDIR', '')])}|{_TEMPORARY})"
    rows += [
        (temporary + r"/tmp\w{8}", "<tmp>/<random>"),
        (temporary + _AFTER, "<tmp>"),
        (f"(?:{_any_of([os.path.expanduser('~')])}|{_HOMES}){_AFTER}", "~"),
    ]
    return [(re.compile(_BEFORE + pattern), replacement) for pattern, replacement in rows]


def _any_of(folders: list[str]) -> str:
    absolute = [folder for folder in folders if os.path.isabs(folder)]
    spellings = {name.rstrip("/") for folder in absolute for name in (folder, os.path.realpath(folder))}
    longest_first = sorted(filter(None, spellings), key=len, reverse=True)
    return "|".join(map(re.escape, longest_first)) or "(?!)"
