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

from anarres_adapters.api.measuring import Arguments, PathName, at_least, number_within
from anarres_adapters.common.errors import UsageError

BUBBLEWRAP = "bubblewrap"
SHARED = ("sandbox", "rootfs", "sandbox_option", "only", "reward_key", "pass_reward", "agent_timeout")
AGENT_TIMEOUT = 1800
_SECRET = re.compile(r"key|secret|token(?!s)|password|credential|url|api_base|endpoint", re.IGNORECASE)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--sandbox",
        default="docker",
        metavar="NAME",
        help="where trials run: one of Harbor's environments, MODULE:CLASS, or bubblewrap",
    )
    parser.add_argument(
        "--rootfs",
        type=PathName,
        metavar="DIR",
        help="for bubblewrap, the tree that stands in for base images",
    )
    add_option(parser, "--sandbox-option", "an option of the Harbor environment")
    parser.add_argument(
        "--only", action="append", default=[], metavar="GLOB", help="take only these tasks; may be repeated"
    )
    parser.add_argument(
        "--reward-key", default="reward", metavar="KEY", help="the reward, where a verifier writes several"
    )
    parser.add_argument(
        "--pass-reward",
        type=number_within(),
        default=1.0,
        metavar="NUMBER",
        help="the least reward that is a pass",
    )
    parser.add_argument(
        "--agent-timeout",
        type=at_least(1),
        default=AGENT_TIMEOUT,
        metavar="SECONDS",
        help="for a task that sets none",
    )


def add_option(parser: argparse.ArgumentParser, flag: str, meaning: str) -> None:
    parser.add_argument(
        flag,
        type=_option,
        action="append",
        default=[],
        metavar="KEY=VALUE",
        help=f"{meaning}; may be repeated",
    )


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


def identify(arguments: Arguments, root: str = "") -> dict[str, Any]:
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
