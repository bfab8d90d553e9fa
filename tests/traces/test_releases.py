"""Real releases of real packages, through the real command."""

import json

import pytest

from tests.interpreters import interpreter
from tests.workspace import Workspace

pytestmark = pytest.mark.heavy

ROBOTICS = ("gymnasium==0.28.1", "numpy==1.23.5", "mujoco==2.3.3", "imageio", "packaging")
ROBOTS = "Ant HalfCheetah Hopper Humanoid* Inverted* Pusher Reacher Swimmer Walker2d"
UNBUILDABLE = ["GymV*", "phys2d/*", "tabular/*", "Pusher-v4", *(f"{name}-v[23]" for name in ROBOTS.split())]
SIMULATORS = "gymnasium[mujoco,box2d]"


def accept(workspace, uri, python):
    words = ["--adapter", "gymnasium", "--license", "MIT", "--uri", f"gymnasium://{uri}", "--python", python]
    workspace.anarres("init", *words)
    workspace.anarres("accept", "--python", python)
    return json.loads((workspace / "anarres.lock.json").read_text(encoding="utf-8"))["entries"]


def failures(workspace, python):
    report = workspace.json("check", "--python", python, status=None)
    found = [finding for finding in report["findings"] if finding["severity"] != "info"]
    assert report["ok"] == (not found)
    return found


def upgrade(workspace, uri, old, new):
    entries = accept(workspace, uri, interpreter(*old))
    assert all("episodes" in entry["trace"] for entry in entries.values() if "error" not in entry)
    return failures(workspace, interpreter(*new))


def upgrade_robotics(workspace, name):
    old, new = ((*ROBOTICS, f"gymnasium-robotics=={version}") for version in ("1.2.0", "1.2.1"))
    return upgrade(workspace, f"gymnasium_robotics:{name}", old, new)


def test_the_adroit_doors_reward_changed_sign(workspace):
    [finding] = upgrade_robotics(workspace, "AdroitHandDoor-v1")
    assert (finding["severity"], finding["rule"]) == ("behavior", "trace-reward")
    assert "reward first differs at step 1 " in finding["message"]
    assert "1.2.0 → 1.2.1" in finding["message"]


def test_the_adroit_pen_stopped_ending_when_dropped(workspace):
    """Its rewards were rewritten to the same effect, which must not show."""
    [finding] = upgrade_robotics(workspace, "AdroitHandPen-v1")
    assert (finding["severity"], finding["rule"]) == ("behavior", "trace-ending")
    assert "terminated → the episode goes on" in finding["message"]


def test_the_franka_kitchen_takes_other_actions(workspace):
    found = upgrade_robotics(workspace, "FrankaKitchen-v1")
    [action] = [
        finding for finding in found if "(7,) → (9,)" in finding["message"] and "action" in finding["rule"]
    ]
    assert action["severity"] == "breaking"
    assert "float32 → float64" in action["message"]


def test_the_cart_poles_bounds_became_infinite(workspace):
    old, new = (("numpy==1.26.4", f"gymnasium=={version}") for version in ("0.29.1", "1.0.0"))
    found = upgrade(workspace, "CartPole-v1", old, new)
    assert any(finding["severity"] == "breaking" and "inf" in finding["message"] for finding in found)
    assert not any(finding["rule"].startswith("trace") for finding in found)


@pytest.mark.parametrize("name", ["Pendulum-v1", "HalfCheetah-v5"])
def test_numpy_2_changed_only_rounding(workspace, name):
    old, new = ((f"{SIMULATORS}==1.4.0", f"numpy=={version}") for version in ("1.26.4", "2.4.*"))
    assert upgrade(workspace, name, old, new) == []


def test_only_car_racing_changed_from_gymnasium_1_3_to_1_4(workspace):
    """The score that is drawn into its observation lost its decimals."""
    old, new = ((f"{SIMULATORS}=={version}", "numpy==1.26.4") for version in ("1.3.0", "1.4.0"))
    workspace.write("pyproject.toml", f"[tool.anarres.environments.project]\nunchecked = {UNBUILDABLE}")
    [finding] = upgrade(workspace, "*", old, new)
    assert finding["message"].startswith("`CarRacing-v3`: observation first differs at step 0 ")


def test_the_oldest_gymnasium_is_searched_and_traced(workspace):
    python = interpreter("gymnasium==0.26.3", "numpy==1.23.5")
    trace = accept(workspace, "MountainCar-v0", python)["MountainCar-v0"]["trace"]
    assert "terminated" in [episode["ending"] for episode in trace["episodes"]]
    assert failures(workspace, python) == []


@pytest.mark.parametrize("uri", ["minigrid:MiniGrid-[EU]*[kt8]-v0", "highway_env:merge-v0"])
def test_sparse_and_slow_environments_see_rewards_and_pass_in_a_clean_clone(workspace, tmp_path, uri):
    python = interpreter("gymnasium==1.4.0", "minigrid", "highway-env")
    assert all("episodes" in entry["trace"] for entry in accept(workspace, uri, python).values())
    workspace.commit()
    workspace.git("clone", "-q", ".", tmp_path / "clone")
    report = Workspace(tmp_path / "clone").json("check", "--python", python)
    assert "trace-no-reward" not in [finding["rule"] for finding in report["findings"]]
