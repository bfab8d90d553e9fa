"""`anarres compare`, and adapters other than Gymnasium's in a panel."""

import shutil

from tests.pipeline.projects import instance_of, shown
from tests.specimens import walk
from tests.workspace import REPOSITORY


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


def test_a_mistake_is_refused_before_anything_is_written(workspace):
    workspace.write("envs/mine/walk.py", walk())
    assert "no such file" in workspace.anarres("compare", "./absent", "--policy", "random", status=1).stderr
    refused = workspace.anarres("compare", "envs/mine", "--policy", "sb3:absent.zip", status=1)
    assert "absent.zip: no such file" in refused.stderr
    assert not (workspace / "envs/mine/anarres.toml").exists()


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
