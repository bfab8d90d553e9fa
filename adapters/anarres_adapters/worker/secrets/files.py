"""The values in a small file of settings: JSON, TOML, YAML, INI, .env, .netrc, Python or one bare token."""

import re
from collections import Counter

from anarres_adapters.worker.secrets.names import LARGEST_SECRETS_FILE, sounds_secret

_QUOTED = r"\"(?P<double>(?:[^\"\\\n]|\\.)*)\"|'(?P<single>[^'\n]*)'"
_KEY = r"(?<![\w.-])(?P<key>[\w.-]+)[\"']?(?:: *\w+(?= *=))?[ \t]*[:=][ \t]*"
_IN_TEXT = re.compile(rf"{_KEY}(?:{_QUOTED}|(?P<bare>[^\s\[{{\"'][^\n]*))")
_IN_PYTHON = re.compile(rf"{_KEY}(?:{_QUOTED})")
_IN_NETRC = re.compile(r"(?<!\S)(?P<key>password|token)[ \t]+(?P<bare>[^\s=:]\S*)")
_WORD = re.compile(r"[^\s\"',\[\]{}()]+")
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z]*\d){3})(?=\d*[A-Za-z])[A-Za-z0-9]{12,}|://[^/\s]*@")


def looks_random(value: str) -> bool:
    return _RANDOM.search(value) is not None


def text_of(path: str) -> str:
    """Empty for what is large, binary or gone."""
    try:
        with open(path, "rb") as file:
            content = file.read(LARGEST_SECRETS_FILE + 1)
    except OSError:
        return ""
    is_data = len(content) > LARGEST_SECRETS_FILE or b"\0" in content
    return "" if is_data else content.decode("utf-8-sig", "replace")


def values_in(text: str, is_python: bool) -> dict[str, str]:
    """Each value's key, which is empty if it has none.

    The rows of a table are data, whose changes are drift. They count only where they look like credentials.
    """
    if len(text.split()) == 1 and not re.search(r"[{\[]|[:=][^=\s/]", text):
        return {text.strip(): ""}
    patterns = [_IN_PYTHON] if is_python else [_IN_TEXT, _IN_NETRC]
    pairs = [pair for pattern in patterns for pair in pairs_in(text, pattern)]
    counts = Counter(key for key, _ in pairs)
    found = {
        value: key for key, value in pairs if counts[key] == 1 or sounds_secret(key) or looks_random(value)
    }
    keyed = "\n".join(found)
    return {
        word: "" for word in _WORD.findall(text) if looks_random(word) and _is_new(word, keyed, found)
    } | found


def _is_new(word: str, keyed: str, found: dict[str, str]) -> bool:
    return word not in keyed and word.partition("=")[2] not in found


def pairs_in(text: str, pattern: re.Pattern[str] = _IN_TEXT) -> list[tuple[str, str]]:
    pairs, start = [], 0
    while match := pattern.search(text, start):
        groups, start = match.groupdict(), match.end()
        value = groups.get("double") or groups.get("single") or ""
        if bare := groups.get("bare"):
            if text[match.end("key")] in "\"'":  # JSON, where a number may have more members after it
                bare = re.split(r"[,}\]]", bare, maxsplit=1)[0]
                start = match.start("bare") + len(bare)
            value = bare.partition(" #")[0].strip()
        pairs.append((match["key"], value))
    return [(key, value) for key, value in pairs if value]
