"""The product as others install it, away from this checkout."""

import os
import re
from pathlib import Path

import pytest

from tests.interpreters import UV, uv
from tests.specimens import add_walk
from tests.workspace import BIN, Workspace

pytestmark = pytest.mark.heavy


@pytest.fixture(scope="module")
def wheel(release, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    release.execute(UV, "build", "--quiet", "--out-dir", folder)  # by way of the source archive
    return next(folder.glob("*.whl"))


def installed(tmp_path, python, requirement):
    """A folder whose PATH has a new virtualenv, and not this checkout's."""
    venv = tmp_path / "venv"
    uv("venv", "--python", python, venv)
    uv("pip", "install", "--compile-bytecode", "--python", venv / "bin/python", requirement)
    user = Workspace(tmp_path / "work")
    user.env["PATH"] = os.pathsep.join([str(venv / "bin"), *(p for p in os.get_exec_path() if p != str(BIN))])
    return user, venv


@pytest.mark.parametrize(("python", "origin"), [("3.10", "wheel"), ("3.13", "git")])
def test_the_demo_runs(tmp_path, wheel, release, python, origin):
    url = wheel.as_uri() if origin == "wheel" else f"git+{release.root.as_uri()}"
    user, _ = installed(tmp_path, python, f"anarres-ci[all] @ {url}")
    assert "Nothing was recomputed" in user.execute("anarres", "demo").stdout


def test_the_base_install_is_small_runs_the_gate_and_names_the_extra_that_a_command_needs(tmp_path, wheel):
    user, venv = installed(tmp_path, "3.10", wheel)
    assert sum(path.stat().st_size for path in Path(venv, "lib").rglob("*") if path.is_file()) < 30e6
    user.git("init", "-q")
    user.write("pyproject.toml", f'[tool.anarres]\npython = "{BIN}/python"\n')
    add_walk(user)
    for words in (["accept"], ["check"], ["qualify", "envs/walk"], ["generate-shell-completion", "zsh"]):
        user.execute("anarres", *words)
    probe = ["probe", "envs/walk", "--policy", "random", "--policy-revision", "builtin:1", "-o", "out"]
    for words, extra in ((probe, "measure"), (["run"], "dagster"), (["ui"], "dagster"), (["demo"], "all")):
        refusal = user.execute("anarres", *words, status=1).stderr
        assert f'pip install ".[{extra}]"' in refusal and "Traceback" not in refusal


@pytest.mark.parametrize("pip", ["pip==23.2.1", "pip"])
def test_the_readmes_install_lines_work_with_the_pip_of_python_3_11_and_the_newest(tmp_path, release, pip):
    user, _ = installed(tmp_path, "3.11", pip)
    readme = (release / "README.md").read_text()
    clone = next(line for line in readme.splitlines() if line.startswith("git clone URL"))
    local = re.search(r"git\+file://\S*/PATH", readme)[0].replace("/PATH", str(release.root))
    for line in (clone.replace("URL", release.root.as_uri()), f'pip install "anarres-ci[all] @ {local}"'):
        assert "Successfully installed anarres-ci" in user.execute(
            "sh", "-c", f"{line} --no-deps"
        ).stdout.replace("_", "-")
        user.execute("pip", "uninstall", "--yes", "anarres-ci")
