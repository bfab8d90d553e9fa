"""Keeping the credentials that actions/checkout leaves on disk from the repository's code.

Up to v5 its token is an `extraheader` in the git configuration of the repository and of each submodule. From
v6 that line is in a file in RUNNER_TEMP, which they include. An `ssh-key` is a file there too.
"""

import contextlib
import ctypes
import os
import re
import signal
import sys
from collections.abc import Iterator
from pathlib import Path

from anarres.errors import AnarresError

_HEADER = re.compile(rb"(?im)^[ \t]*extraheader[ \t]*=.*$")
_USER_IN_URL = re.compile(rb"(?i)(https?://)[^/@\s]+@")
_SSH_KEY = re.compile(rb'(?i)sshCommand.* -i \\"\$RUNNER_TEMP/([\w-]+)')
_CHECKOUT_DEPTH = 4
_PR_SET_DUMPABLE = 4
_PR_SET_CHILD_SUBREAPER = 36


@contextlib.contextmanager
def credentials_hidden(top: str) -> Iterator[None]:
    """During the block they are only in our memory. Then they are written back, for later steps."""
    originals: dict[Path, bytes] = {}
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # a cancelled job still runs `always()` steps
    try:
        for path, (content, cleaned) in _secret_files(top).items():
            try:
                path.write_bytes(cleaned)  # in place, which keeps its owner and mode
            except OSError as error:
                raise AnarresError(
                    f"{path} holds credentials that environments could read, and they cannot be taken out "
                    f"({error.strerror}). Check out with `persist-credentials: false`."
                ) from None
            originals[path] = content
        with guarded_memory_and_children() if originals else contextlib.nullcontext():
            yield
    finally:
        for path, content in originals.items():
            path.write_bytes(content)


def _secret_files(top: str) -> dict[Path, tuple[bytes, bytes]]:
    """The content of each, with and without its credentials."""
    temporary = os.environ.get("RUNNER_TEMP")
    configs = [*Path(temporary).glob("git-credentials-*.config")] if temporary else []
    for folder in {top, os.environ.get("GITHUB_WORKSPACE") or top}:
        configs += (config for each in _git_folders(folder) for config in _configs(each))
    found = {}
    for path in {path.resolve() for path in configs}:
        content = _read(path)
        found[path] = (content, _USER_IN_URL.sub(rb"\1", _HEADER.sub(b"", content)))
        for name in _SSH_KEY.findall(content) if temporary else ():
            key = Path(temporary or "", name.decode())
            found[key] = (_read(key), b"")
    return {path: pair for path, pair in found.items() if pair[0] != pair[1]}


def _git_folders(workspace: str) -> Iterator[str]:
    """A job may check out several repositories, each with a token of its own."""
    for folder, subfolders, _ in os.walk(workspace):
        if ".git" in subfolders:
            subfolders.remove(".git")
            yield f"{folder}/.git"
        if folder[len(workspace) :].count("/") >= _CHECKOUT_DEPTH:
            subfolders.clear()


def _configs(git_folder: str) -> Iterator[Path]:
    """Those of submodules and worktrees too."""
    for folder, subfolders, files in os.walk(git_folder):
        if "HEAD" in files:
            subfolders[:] = {"modules", "worktrees"}.intersection(subfolders)
            yield from (Path(folder, name) for name in ("config", "config.worktree") if name in files)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:  # then environments cannot read it either
        return b""


@contextlib.contextmanager
def guarded_memory_and_children() -> Iterator[None]:
    """On Linux, no process started in the block can read our memory, and all have ended when it is left."""
    if sys.platform != "linux":
        yield
        return
    prctl = ctypes.CDLL(None).prctl
    for option, value in ((_PR_SET_DUMPABLE, 0), (_PR_SET_CHILD_SUBREAPER, 1)):
        prctl(option, *map(ctypes.c_ulong, (value, 0, 0, 0)))
    earlier = _children()
    try:
        yield
    finally:
        while children := _children() - earlier:  # their own children then become ours
            for child in children:
                try:
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)
                except OSError:
                    earlier.add(child)


def _children() -> set[int]:
    found = set()
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, IndexError):  # it has ended
            if int((path / "stat").read_bytes().rpartition(b")")[2].split()[1]) == os.getpid():
                found.add(int(path.name))
    return found
