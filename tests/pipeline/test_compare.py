"""`anarres compare`, and adapters other than Gymnasium's in a panel."""

import hashlib
import json
import shutil

import pytest

from tests.interpreters import interpreter
from tests.pipeline.projects import instance_of, shown
from tests.specimens import walk
from tests.workspace import REPOSITORY

FEW = ["--", "--tasks", "8"]
POLE = """
import gymnasium
gymnasium.register("Brief-v0", "gymnasium.envs.classic_control:CartPoleEnv", max_episode_steps=5)
"""
AGENTS = """
from stable_baselines3 import PPO
model = PPO("MlpPolicy", "CartPole-v1", seed=0)
model.save("dithering")
model.policy.action_net.bias.data[0] = 50
model.save("leftward")
"""


def coordinates(report):
    candidates = report["panels"]["compare"]["comparison"]["candidates"]
    return {each["environment_id"]: each["coordinates"] for each in candidates}


@pytest.mark.heavy
def test_it_needs_no_file_and_shows_what_it_writes(workspace):
    workspace.write("envs/mine/walk.py", walk())
    workspace.write("left.py", "def act(observation):\n    return 0\n")
    words = ["compare", "CartPole-v1", "./mine", "--policy", "left:act", "--", "--tasks", "4"]
    first = workspace.anarres(*words, cwd="envs")
    assert "wrote mine/anarres.toml: mine at sha256:" in first.stderr
    assert "CartPole-v1 at pypi:gymnasium==" in first.stderr
    assert "2 candidates under left:act (sha256:" in first.stdout
    untracked = workspace.git("ls-files", "--others", "--exclude-standard").stdout.split()
    assert untracked == ["envs/mine/anarres.toml", "envs/mine/walk.py", "left.py"]
    assert "Nothing was recomputed" in workspace.anarres(*words, cwd="envs").stdout

    workspace.edit("envs/mine/walk.py", "1.0", "2.0")
    again = workspace.anarres(*words, cwd="envs")
    assert "pinned mine/anarres.toml" in again.stderr and "Computed 1 qualification" in again.stdout


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ("./absent --policy random", 1, "no such file"),
        ("CartPole-v1 Acrobat-v1 --policy random", 1, "Did you mean `Acrobot-v1`?"),
        ("--policy sb3:absent.zip", 1, "absent.zip: no such file"),
        ("--policy absent:act", 2, "is in no module of"),
        ("--policy random -- --taks 4", 2, "Did you mean `--tasks`?"),
    ],
)
def test_a_mistake_is_refused_before_anything_is_written(workspace, words, status, message):
    workspace.write("envs/mine/walk.py", walk())
    refused = workspace.anarres("compare", "envs/mine", *words.split(), status=status)
    assert message in refused.stderr and refused.stdout == ""
    assert workspace.git("ls-files", "--others").stdout.split() == ["envs/mine/walk.py"]


@pytest.mark.heavy
def test_sources_of_one_name_get_ids_of_their_own(warm):
    for folder in ("old/lake", "new/lake", "copy/near"):
        warm.write(f"{folder}/walk.py", walk())
    report = warm.json("compare", "old/lake", "new/lake", "copy/near", "--policy", "random", *FEW)
    assert sorted(coordinates(report)) == ["copy-near", "new-lake", "old-lake"]


@pytest.mark.heavy
def test_a_gymnasium_id_of_the_project_is_found_in_its_own_folder(warm):
    warm.anarres("accept", "envs/far")
    warm.write("walk.py", walk(prize="9.0", ids={"Far-v0": {}}))  # another module of that name
    report = warm.json("compare", "Far-v0", "--policy", "random", *FEW)
    assert list(coordinates(report)) == ["far"]


@pytest.mark.heavy
def test_a_checkpoint_is_taken_as_it_is_now(workspace):
    python = interpreter("torch==2.13.0", "stable-baselines3", "gymnasium[mujoco]", "onnx", "onnxruntime")

    def compared():
        words = ["CartPole-v1", "./mine", "--policy", "sb3:agent.zip", "--python", python, *FEW]
        return workspace.json("compare", *words)

    workspace.write("mine/pole.py", POLE)
    workspace.execute(python, "-c", AGENTS)
    shutil.copy(workspace / "dithering.zip", workspace / "agent.zip")
    first = compared()
    digest = hashlib.sha256((workspace / "agent.zip").read_bytes()).hexdigest()
    assert f"sha256:{digest}" in json.dumps(first["panels"]["compare"]["comparison"])
    assert coordinates(first)["mine"]["mean_return"] == 5 < coordinates(first)["CartPole-v1"]["mean_return"]
    assert compared()["run_id"] is None

    shutil.copy(workspace / "leftward.zip", workspace / "agent.zip")
    second = compared()
    assert not any(name.endswith("qualification") for name in second["computed"])
    falling, dithering = (coordinates(each)["CartPole-v1"]["mean_return"] for each in (second, first))
    assert falling < 12 < dithering


@pytest.mark.heavy
def test_a_third_partys_adapter_is_measured_checked_and_cached(workspace):
    example = REPOSITORY / "examples/sat-adapter"
    workspace.env["PATH"] += f":{example}"
    shutil.copytree(example / "formulas", workspace / "sat")
    workspace.anarres("init", "sat", "--adapter", "sat", "--license", "MIT", "--force")
    workspace.anarres("accept")
    workspace.write(
        "pyproject.toml", '[tool.anarres.panels.sat]\nenvironments = ["sat"]\npolicy = "random"\n'
    )
    first = workspace.json("run")
    assert {"sat/drift", "sat/record_random"} < set(first["computed"])
    with instance_of(workspace) as instance:
        assert shown(instance, "sat/record_random")["rho_per_million_tokens"] > 0
    assert workspace.json("run")["run_id"] is None

    unpinned = workspace.anarres("compare", "sat", "--policy", "greedy", status=2)
    assert "--policy-revision" in unpinned.stderr
    handed_on = workspace.anarres("compare", "sat", "--policy", "greedy", "--policy-revision", "1", status=1)
    assert "invalid choice: 'greedy'" in handed_on.stdout
