"""Digests of what may be a short secret. Without the key, nobody can test a guess against one."""

import functools
import hashlib
import os
from contextlib import suppress

KEY_VARIABLE = "ANARRES_STORE_KEY"


def keyed_digest(text: str) -> str:
    return hashlib.blake2b(os.fsencode(text), key=_key(), digest_size=16).hexdigest()


@functools.cache
def _key() -> bytes:
    """The user's own, kept outside every project. Where it cannot be kept, it lasts for this command."""
    if shared := os.environ.get(KEY_VARIABLE):
        return hashlib.sha256(os.fsencode(shared)).digest()
    path = os.path.join(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "anarres", "key")
    key = os.urandom(32)
    with suppress(OSError):
        if not os.path.exists(path):
            _create(path, key)
    with suppress(OSError), open(path, "rb") as file:
        kept = file.read(64)
        return kept if len(kept) == len(key) else key
    return key


def _create(path: str, key: bytes) -> None:
    """Linked into place, so that of two commands that start at once both use the first's."""
    import tempfile

    os.makedirs(os.path.dirname(path), exist_ok=True)
    with tempfile.NamedTemporaryFile(dir=os.path.dirname(path), buffering=0) as file:
        file.write(key)
        os.link(file.name, path)
