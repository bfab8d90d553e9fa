"""One project with all five formats, each in its own interpreter."""

import json
import shutil

import pytest

from tests.harbor import sandbox as harbor
from tests.interpreters import interpreter
from tests.pipeline.projects import instance_of, shown
from tests.specimens import add_walk
from tests.workspace import REPOSITORY

pytestmark = pytest.mark.heavy
EXAMPLES = REPOSITORY / "examples"
SMALL = ["--tasks", "2", "--group-size", "2", "--max-steps", "10"]


def table(kind, name, **values):
    return "".join(
        [f"[tool.anarres.{kind}.{name}]\n", *(f"{k} = {json.dumps(v)}\n" for k, v in values.items())]
    )


def test_every_format_goes_through_and_is_reused(workspace):
    sandbox = harbor.build()
    workspace.env["PATH"] += f":{sandbox.programs}"
    robosuite = interpreter("robosuite==1.5.2", "mujoco>=3.3,<3.10", "h5py")
    ours = shutil.ignore_patterns("anarres.*.json", ".*", "__pycache__")
    shutil.copytree(EXAMPLES / "reach-factory", workspace / "reach", ignore=ours)
    shutil.copytree(EXAMPLES / "guess-openenv", workspace / "guess", ignore=ours)
    shutil.copytree(EXAMPLES / "harbor-tasks/greet", workspace / "tasks/greet")
    add_walk(workspace, "walk")
    (workspace / "lift").mkdir()
    workspace.execute(robosuite, "-B", EXAMPLES / "lift/record.py", "lift/lift.hdf5", "--demos", 2)
    settings = [
        table("environments", "guess", python=interpreter("openenv==0.10.*")),
        table("environments", "lift", python=robosuite),
        table("environments", "tasks", python=sandbox.python, qualify=[*sandbox.words, "--repeats", "1"]),
        table("policies", "oracle", policy="harbor:oracle", revision="1"),
        table("panels", "tasks", environments=["tasks"], policy="oracle", args=[*sandbox.words, *SMALL[:4]]),
    ]
    names = ["guess", "lift", "reach", "walk"]
    settings += [table("panels", name, environments=[name], policy="random", args=SMALL) for name in names]
    workspace.write("pyproject.toml", "".join(settings))
    for name in ("reach", "guess"):
        manifest = workspace / name / "anarres.toml"
        lines = manifest.read_text().splitlines()
        manifest.write_text("\n".join(f'environment_id = "{name}"' if "_id" in x else x for x in lines))
    workspace.anarres("init", "lift", "--adapter", "robomimic", "--license", "MIT")
    workspace.anarres("init", "tasks", "--adapter", "harbor", "--license", "MIT")
    workspace.anarres("pin")
    workspace.anarres("accept")
    workspace.commit()

    first = workspace.json("run")
    adapters = {value["comparison"]["producer"]["id"] for value in first["panels"].values()}
    assert adapters == {"gymnasium", "harbor", "openenv", "rlmesh", "robomimic"}
    with instance_of(workspace) as instance:
        assert shown(instance, "tasks/qualification")["tasks_needing_action"] == 0
    second = workspace.json("run")
    assert (second["why"], second["run_id"], second["panels"]) == ({}, None, first["panels"])
