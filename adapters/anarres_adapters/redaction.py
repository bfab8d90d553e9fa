"""Taking the keys and endpoints in this process's variables out of text that is stored or shown."""

import functools
import os
import re
from collections.abc import Container, Mapping

from anarres_adapters.worker import watch

ENDPOINT, KEY = "OPENAI_BASE_URL", "OPENAI_API_KEY"
_SECRET_NAME = re.compile("KEY|SECRET|TOKEN|PASSWORD|CREDENTIAL|BASE_URL|API_BASE|ENDPOINT")
# A placeholder such as "x" would match in any text, so the surer the name, the shorter the value may be.
_SHORTEST_NAMED, _SHORTEST_OURS, _SHORTEST_OTHER, _SHORTEST_UNMISTAKABLE = 4, 6, 8, 16
_SURE_NAME = re.compile(rf"(_KEY|SECRET|TOKEN|PASSWORD|{ENDPOINT})}}$")
_COMMON = re.compile(r"/|(https?://)?(localhost|127\.0\.0\.1|\[::1\]|api\.openai\.com)([:/]|$)")


def secrets(named: Container[str] = ()) -> dict[str, str]:
    """What stands for each secret. `named` are further variables whose values are to be kept."""
    with watch.unobserved():
        variables = dict(os.environ)
    found: dict[str, str] = {}
    for name, value in sorted(variables.items()):
        if name in named or _SECRET_NAME.search(name):
            usual = _SHORTEST_OURS if name in (ENDPOINT, KEY) else _SHORTEST_OTHER
            hosts = re.findall(r"://([^/\s]+)", value)  # an error may name the host alone
            if len(value.strip()) >= (_SHORTEST_NAMED if name in named else usual):
                texts = [text for text in (value.strip(), *hosts) if len(text) >= _SHORTEST_NAMED]
                found |= dict.fromkeys(texts, f"${{{name}}}")
    return found


def replaced(text: str, stand_ins: Mapping[str, str]) -> str:
    for secret in sorted(stand_ins, key=len, reverse=True):
        text = text.replace(secret, stand_ins[secret])
    return text


def redacted(message: str, named: Container[str] = ()) -> str:
    """For a message that may quote users' code, which may have called a model."""
    return replaced(message, secrets(named))


@functools.cache
def unmistakable() -> dict[str, str]:
    """For snapshots, where hiding text that code also spells out would be drift from machine to machine."""
    return {
        text: name
        for text, name in secrets().items()
        if _SURE_NAME.search(name) and len(text) >= _SHORTEST_UNMISTAKABLE and not _COMMON.match(text)
    }
