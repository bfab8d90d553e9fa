"""Errors that are the user's to fix, and help with wording them."""

from collections.abc import Iterable

from anarres_adapters.common.errors import AnarresError, UsageError, WorkerError

__all__ = ["AnarresError", "NewerFormat", "UsageError", "WorkerError", "sentence", "suggestion"]


class NewerFormat(AnarresError):
    """A file from a later release, which must be neither guessed at nor overwritten."""


def sentence(text: str) -> str:
    """`text` with one mark at its end."""
    return text if text.endswith((".", "?")) else f"{text}."


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest known name; empty if none is close."""
    import difflib

    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""
