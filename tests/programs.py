"""Programs that heavy tests need, installed where the machine allows it."""

import os
import shutil
import subprocess

import pytest


def from_debian(program, package):
    if not shutil.which(program):
        if os.geteuid() or not shutil.which("apt-get"):
            pytest.skip(f"{program} is not on PATH, and installing it takes apt and root")
        run("apt-get", "update")
        run("apt-get", "install", "-y", package)
    return shutil.which(program)


def run(*words):
    subprocess.run([str(word) for word in words], check=True, stdout=subprocess.DEVNULL)
