"""What a manifest's `revision` and `license` may be."""

import re

from anarres.common.memo import Memo
from anarres.version import __version__

_MOVING_NAMES = (
    "current|default|dev|develop|development|head|latest|main|master|next|nightly|stable|tip|trunk"
)


def is_moving(revision: str) -> bool:
    text = revision.strip().lower()
    kind, _, name = text.partition(":")
    return bool(
        re.search(rf"(^|[:@/])({_MOVING_NAMES})$", text)
        or re.match(r"refs/heads/|origin/|branch:|head[~^@]", text)
        or (kind == "git" and not re.fullmatch(r"[0-9a-f]{7,64}", name))
        or (kind == "pypi" and not re.fullmatch(r"[\w.-]+==[\w.+!-]+", name))
    )


def moving(revision: str) -> str:
    return (
        f"`{revision}` can come to mean other content. Write sha256:HEX, git:COMMIT or pypi:NAME==VERSION, "
        "or run `anarres pin`."
    )


def is_spdx(expression: str, memo: Memo) -> bool:
    known: bool | None = memo.get(f"license:{expression}", __version__)
    if known is None:
        from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

        try:
            known = bool(canonicalize_license_expression(expression))
        except (InvalidLicenseExpression, MemoryError, RecursionError):  # the last two from deep brackets
            known = False
        memo.put(f"license:{expression}", __version__, known)
    return known
