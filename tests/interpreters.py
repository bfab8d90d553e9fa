"""Virtualenvs for heavy tests and benchmarks, built once under `.venvs/`."""

import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from filelock import FileLock

VENVS = Path(__file__).parent.parent / ".venvs"
UV = str(Path(sys.executable).with_name("uv"))


def interpreter(*requirements, python="3.11"):
    """The path of a Python that has `requirements` and nothing of ours."""
    name = hashlib.sha256(repr((python, sorted(requirements))).encode()).hexdigest()[:12]
    venv = VENVS / name
    executable = venv / "bin" / "python"
    VENVS.mkdir(exist_ok=True)
    with FileLock(VENVS / f"{name}.lock"):
        if not (venv / "ready").exists():
            uv("venv", "--clear", "--python", python, venv)
            if requirements:
                uv("pip", "install", "--compile-bytecode", "--python", executable, *requirements)
            (venv / "ready").write_text("\n".join(requirements))
    return str(executable)


def conda_python(version):
    """A Python from conda-forge, for a version that this machine may lack. Skips where none can be had."""
    prefix = VENVS / f"python-{version}"
    VENVS.mkdir(exist_ok=True)
    with FileLock(VENVS / f"python-{version}.lock"):
        if not (prefix / "bin" / "python").exists() and shutil.which("micromamba"):
            words = ["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", f"python={version}"]
            subprocess.run(words, check=False)
    found = shutil.which(prefix / "bin" / "python") or shutil.which(f"python{version}")
    return str(found) if found else pytest.skip(f"there is no Python {version}, and micromamba gave none")


def uv(*words):
    # uv sees neither pyenv's inactive versions nor pip's local wheels unless told.
    pyenv = [str(folder) for folder in Path.home().glob(".pyenv/versions/3.1*/bin")]
    environment = {**os.environ, "PATH": os.pathsep.join([*pyenv, os.environ["PATH"]])}
    if "PIP_FIND_LINKS" in os.environ:
        environment["UV_FIND_LINKS"] = os.environ["PIP_FIND_LINKS"]
    subprocess.run([UV, "--quiet", "--no-config", *map(str, words)], check=True, env=environment)
