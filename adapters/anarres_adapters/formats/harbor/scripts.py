"""Spotting a verifier that `set -e` ends before it can write a 0. What is unclear is left to the trials."""

import re

_ON = re.compile(r"^(?:#!\S+|set)(?:\s+-?\w+)*?\s+(?:-[a-zA-Z]*e|-o\s+errexit)")
_OFF = re.compile(r"\bset\s.*(?:\+[a-zA-Z]*e|\+o\s+errexit)|\btrap\s|reward\.(?:txt|json)")
_READS_STATUS = re.compile(r"(?:if\s+(?:\[\[?|\(\(|test)\s*|\w+=)\"?\$\?")
_NOT_PLAIN = re.compile(r"[|&;]|^\s|^(?:if|else|elif|fi|then|do|done|esac|while|until|!|\}|\))(?:\s|$)|[{(]$")


def ends_before_reward(script: str) -> int | None:
    """The line of a plain command whose status is read on the next, which a failure would never reach."""
    exits_on_error = False
    previous: tuple[int, str] | None = None
    start, statement = 0, ""
    for number, line in enumerate(script.splitlines(), 1):
        start, statement = start if statement else number, statement + line.removesuffix("\\")
        if line.endswith("\\"):
            continue
        whole, statement = re.sub(r"\d?>&\d", "", statement), ""
        if _ON.match(whole):
            exits_on_error = True
        if not whole.strip() or whole.lstrip().startswith("#"):
            continue
        if exits_on_error and previous and _READS_STATUS.match(whole):
            return previous[0]
        if _OFF.search(whole) or "<<" in whole:
            return None
        previous = None if _NOT_PLAIN.search(whole) else (start, whole)
    return None
