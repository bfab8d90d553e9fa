"""Every built-in adapter passes the conformance test, as an executable, on a real source."""

import json
import shutil

import pytest

from tests.harbor import sandbox
from tests.interpreters import interpreter
from tests.workspace import REPOSITORY

SMALL = ["--tasks", "1", "--group-size", "2"]


def conforms(workspace, adapter, source, *words):
    output = workspace.anarres("adapter", "test", adapter, source, *words).stdout
    assert output.count("pass  ") == 9 and f"{adapter} conforms" in output


def copy(workspace, example, python=None, qualify=()):
    shutil.copytree(REPOSITORY / "examples" / example, workspace / example)
    own = f"[tool.anarres.environments.{example}]\nqualify = {json.dumps(qualify)}\n"
    workspace.write("pyproject.toml", own + (f"python = {json.dumps(python)}\n" if python else ""))


def test_rlmesh(workspace):
    copy(workspace, "reach-factory")
    conforms(workspace, "rlmesh", "reach-factory", "--", *SMALL)


@pytest.mark.heavy
def test_openenv(workspace):
    copy(workspace, "guess-openenv", interpreter("openenv==0.10.*"))
    conforms(workspace, "openenv", "guess-openenv", "--", *SMALL)


@pytest.mark.heavy
def test_harbor(workspace):
    box = sandbox.build()
    copy(workspace, "harbor-tasks", box.python, box.words)
    workspace.env["PATH"] = f"{box.programs}:{workspace.env['PATH']}"
    policy = ["--policy", "harbor:oracle", "--policy-revision", "example-1"]
    conforms(workspace, "harbor", "harbor-tasks", *policy, "--", *SMALL, *box.words)


@pytest.mark.heavy
def test_robomimic(workspace):
    python = interpreter("robosuite==1.5.2", "mujoco>=3.3,<3.10", "h5py")
    copy(workspace, "lift", python)
    workspace.execute(python, "-B", "record.py", "lift.hdf5", "--demos", 2, cwd="lift")
    workspace.anarres("init", "lift", "--adapter", "robomimic", "--license", "MIT")
    conforms(workspace, "robomimic", "lift", "--", *SMALL, "--max-steps", "10")
