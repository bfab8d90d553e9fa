"""Telling an SPDX licence expression from other text."""

from anarres.common.memo import Memo
from anarres.version import __version__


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
