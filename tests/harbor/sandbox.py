"""Harbor, bubblewrap and a Debian tree for real trials, built once under `.venvs/`."""

import os
import shutil
import subprocess
import sys
from typing import NamedTuple

import pytest
from filelock import FileLock

from tests.interpreters import VENVS, interpreter
from tests.programs import from_debian, run


class Sandbox(NamedTuple):
    python: str
    programs: str
    """The folder that holds `bwrap`."""
    rootfs: str

    @property
    def words(self):
        return ["--sandbox", "bubblewrap", "--rootfs", self.rootfs]


def harbor_python():
    return interpreter("harbor==0.26.*", python="3.12")


def build():
    if sys.platform != "linux" or os.geteuid():
        pytest.skip("bubblewrap and debootstrap need Linux and root")
    python = harbor_python()
    with FileLock(VENVS / "sandbox.lock"):
        return Sandbox(python, _bubblewrap(), _rootfs())


def _bubblewrap():
    if shutil.which("micromamba"):
        prefix = VENVS / "bubblewrap"
        if not (prefix / "bin" / "bwrap").exists():
            run("micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "bubblewrap>=0.11")
        return str(prefix / "bin")
    program = from_debian("bwrap", "bubblewrap")
    if b"--tmp-overlay" not in subprocess.run([program, "--help"], capture_output=True).stdout:
        pytest.skip("this system's bubblewrap is older than 0.11, and there is no micromamba to get another")
    return os.path.dirname(program)


def _rootfs():
    tree, ready = VENVS / "rootfs", VENVS / "rootfs.ready"
    if not ready.exists():
        shutil.rmtree(tree, ignore_errors=True)
        run(from_debian("debootstrap", "debootstrap"), "--variant=minbase", "bookworm", tree)
        ready.touch()
    return str(tree)
