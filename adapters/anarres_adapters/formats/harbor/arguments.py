"""The arguments that `qualify` and `probe` share: where trials run, and how they are read."""

import argparse
import contextlib
import hashlib
import json
import os
import re
import stat
from collections.abc import Iterator
from typing import Any

from anarres_adapters.api.measuring import Arguments
from anarres_adapters.api.options import (
    Option,
    PathName,
    at_least,
    number_within,
)
from anarres_adapters.common.errors import UsageError

BUBBLEWRAP = "bubblewrap"
AGENT_TIMEOUT = 1800
_SECRET = re.compile(r"key|secret|token(?!s)|password|credential|url|api_base|endpoint", re.IGNORECASE)


def key_value_option(flag: str, meaning: str) -> Option:
    return Option(flag, meaning, _option, metavar="KEY=VALUE", repeats=True)


def options_of(words: list[str]) -> dict[str, Any]:
    """A value is read as JSON where it is that."""
    options: dict[str, Any] = dict(word.split("=", 1) for word in words)
    for key, text in options.items():
        with contextlib.suppress(ValueError):
            options[key] = json.loads(text)
    return options


def refuse(arguments: Arguments) -> None:
    rootfs = arguments["rootfs"]
    if arguments["sandbox"] == BUBBLEWRAP and not (rootfs and os.path.isdir(f"{rootfs}/usr")):
        raise UsageError(
            "--sandbox bubblewrap needs --rootfs DIR, a Linux system's tree. "
            "`debootstrap --variant=minbase stable DIR` makes one."
        )
    if arguments["sandbox"] == "docker" and rootfs:
        raise UsageError(
            "--rootfs is for bubblewrap, which is never chosen unasked. Add --sandbox bubblewrap."
        )
    if rootfs and os.path.realpath(rootfs) == "/":
        raise UsageError("--rootfs / would show tasks this machine's own files. Give a tree made for them.")


def identify(arguments: Arguments) -> dict[str, Any]:
    """A tree goes by its listing, with sizes and times: to read all of it on every run takes too long."""
    if not arguments["rootfs"]:
        return {}
    refuse(arguments)
    listing = os.fsencode("\0".join(_listing(arguments["rootfs"], "")))
    return {"rootfs": f"sha256:{hashlib.sha256(listing).hexdigest()}"}


def _listing(folder: str, prefix: str) -> Iterator[str]:
    with contextlib.suppress(PermissionError, NotADirectoryError):
        for entry in sorted(os.scandir(folder), key=lambda entry: entry.name):
            status, name = entry.stat(follow_symlinks=False), prefix + entry.name
            if stat.S_ISDIR(status.st_mode):
                yield f"{name} {status.st_mode}"
                if name not in ("dev", "proc"):  # the sandbox has its own
                    yield from _listing(entry.path, f"{name}/")
            elif stat.S_ISLNK(status.st_mode):
                yield f"{name} {os.readlink(entry.path)}"
            else:
                yield f"{name} {status.st_mode} {status.st_size} {int(status.st_mtime)}"


def _option(word: str) -> str:
    key, equals, value = word.partition("=")
    if not equals or not key.isidentifier():
        raise argparse.ArgumentTypeError("must be KEY=VALUE")
    if _SECRET.search(key) or "://" in value:
        raise argparse.ArgumentTypeError(
            f"`{key}` looks like a key or an address, and options are recorded. Set it in the environment"
        )
    return word


OPTIONS = tuple(
    option._replace(forwarded=True)
    for option in (
        Option(
            "--sandbox",
            "where trials run: one of Harbor's environments, MODULE:CLASS, or bubblewrap",
            default="docker",
            metavar="NAME",
        ),
        Option(
            "--rootfs",
            "for bubblewrap, the tree that stands in for base images",
            PathName,
            metavar="DIR",
            identify=lambda arguments: identify(arguments).get("rootfs"),
        ),
        key_value_option("--sandbox-option", "an option of the Harbor environment"),
        Option("--only", "take only these tasks", metavar="GLOB", repeats=True),
        Option(
            "--reward-key", "the reward, where a verifier writes several", default="reward", metavar="KEY"
        ),
        Option("--pass-reward", "the least reward that is a pass", number_within(), 1.0, "NUMBER"),
        Option("--agent-timeout", "for a task that sets none", at_least(1), AGENT_TIMEOUT, "SECONDS"),
    )
)
SHARED = tuple(option.name for option in OPTIONS)
