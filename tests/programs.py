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


def compile_c(workspace, name, code, *flags):
    """A shared library, or with a name that does not end in .so a program."""
    (workspace / name).parent.mkdir(parents=True, exist_ok=True)
    shared = ["-shared", "-fPIC"] if name.endswith(".so") else []
    words = [from_debian("gcc", "gcc"), *shared, "-xc", "-", "-o", name, *flags]
    subprocess.run(words, input=code.encode(), cwd=workspace.root, check=True)
