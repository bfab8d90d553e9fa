"""Edits that teams make to environments, factories and policies, and what `check` says of each."""

import pytest

from tests.workspace import Workspace

ARM = """
import dataclasses, enum
from types import SimpleNamespace
from typing import Literal
import gymnasium
from gymnasium.wrappers import TimeLimit
from elsewhere import *

class Mode(enum.Enum):
    EASY = "easy"
    HARD = "hard"
    WILD = "wild"

@dataclasses.dataclass(frozen=True)
class Config:
    gain: float = 1.0

class Arm(gymnasium.Env):
    metadata = {"render_modes": ["human", "rgb_array"], "render_fps": 30}
    observation_space = gymnasium.spaces.Discrete(3)
    action_space = gymnasium.spaces.Discrete(2)
    def __init__(self, mode=Mode.EASY, config=Config()): ...
    def reset(self, *, seed=None, options=None):
        return 0, {}
    def step(self, action):
        return 1, 1.0, True, False, {}
"""
FACTORY = """
Camera = Literal["top", "side"]

class Factory:
    params = SimpleNamespace(params=[SimpleNamespace(name="unit", choices=("m", "cm"))], extra="forbid")
    tag_params = ("unit",)
    reset_options = ("trial_index",)
    tags_for = staticmethod(lambda unit: ["length", "metres" if unit == "m" else unit])
    def make(self, unit="m", level: Mode = Mode.EASY, camera: "Camera" = "top", size=None, setup=Config()):
        return gymnasium.vector.SyncVectorEnv([lambda: TimeLimit(Arm(), 400)] * 2)
"""
NATIVE = """
import numpy as np, rlmesh

class Native:
    observation_space = rlmesh.spaces.Box(-9, 9, (2,))
    action_space = rlmesh.spaces.Discrete(2)
    def reset(self, *, seed=None, options=None):
        return np.zeros(2, "float32")
    def step(self, action):
        return np.ones(2, "float32"), 0.5, True, False, {}
"""
SOURCES = {
    "id": (ARM + 'gymnasium.register("Arm-v0", Arm)\n', "gymnasium", "arm.py"),
    "factory": (ARM + FACTORY, "rlmesh", "python://arm:Factory"),
    "policy": ("def act(obs, gain=1.0): ...\n", None, None),
}


def accepted(workspace, source, adapter, uri):
    workspace.write("arm.py", source)
    workspace.write("elsewhere.py", "class Config:\n    def __init__(self):\n        self.gain = 1.0\n")
    if adapter:
        workspace.anarres("init", "--adapter", adapter, "--uri", uri, "--license", "MIT")
    else:
        workspace.write("pyproject.toml", '[tool.anarres.policies.base]\npolicy = "arm:act"\nrevision = "r"')
    workspace.anarres("accept")
    return workspace


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    workspaces = {name: Workspace(tmp_path_factory.mktemp(name)) for name in SOURCES}
    for name, workspace in workspaces.items():
        workspace.git("init")
        if SOURCES[name][1]:  # no edit below needs a trace, and a vector's takes seconds to find
            workspace.write("pyproject.toml", '[tool.anarres]\ngate = "interface"')
        accepted(workspace, *SOURCES[name])
    return workspaces


def findings(workspace):
    found = workspace.json("check", status=None)["findings"]
    return [f"{each['severity']} {each['message']}" for each in found if each["severity"] != "info"]


@pytest.mark.parametrize(
    ("name", "old", "new", "words"),
    [
        ("id", '"human", ', "", 'breaking `Arm-v0`: render modes: "human" removed.'),
        ("id", '"human", ', '"human", "ansi", ', 'compatible `Arm-v0`: render modes: "ansi" added.'),
        ("id", 'WILD = "wild"', "", "breaking `Arm-v0`: choices of the argument `mode`: <WILD> removed."),
        ("id", "=Mode.EASY", "=Mode.HARD", '`mode`: arm.Mode.EASY("easy") → arm.Mode.HARD("hard").'),
        ("id", "float = 1.0", "float = 2.0", "breaking `Arm-v0`: argument `config`: `gain` 1.0 → 2.0."),
        ("id", "float = 1.0", "float = 1.0; log: int = 0", "compatible `Arm-v0`: argument `config`: `log`"),
        ("factory", "class Config", "class Unused", "compatible parameter `setup`: default arm.Config("),
        ("factory", 'WILD = "wild"', "", "breaking parameter `level`: choices <WILD> removed."),
        ("factory", ', "side"', "", 'breaking parameter `camera`: choices "side" removed.'),
        ("factory", '"top", "side"', '"side", "top"', None),
        ("factory", '"Camera"', "Camera", None),
        ("factory", "size=", "size: int = ", "compatible parameter `size`: type unannotated → int."),
        ("factory", '("trial_index",)', "()", 'reset options: "trial_index" removed.'),
        ("factory", '"metres"', '"feet"', 'breaking `make(unit="m")`: tags: ["length", "metres"] →'),
        ("factory", "400", "300", "step limit: 400 → 300."),
        ("factory", 'name="unit"', 'title="unit"', "an item of its `params` has no `name`"),
        ("policy", "obs", "observation", None),
        ("policy", "obs", "obs: dict", "compatible parameter `obs`: type unannotated → dict."),
        ("policy", "obs, ", "", "breaking parameter `obs`: removed."),
    ],
)
def test_an_edit_is_one_finding_or_none(projects, name, old, new, words):
    workspace = projects[name]
    workspace.write("arm.py", SOURCES[name][0])
    workspace.edit("arm.py", old, new)
    found = findings(workspace)
    assert len(found) == (words is not None), found
    assert all(words in finding for finding in found), found


@pytest.mark.heavy
def test_a_factory_with_rlmeshs_own_spaces_and_a_bare_reset_is_traced(workspace):
    accepted(workspace, NATIVE + "make = lambda: Native()\n", "rlmesh", "python://arm:make")
    workspace.edit("arm.py", "0.5", "-0.5")
    [finding] = findings(workspace)
    assert finding.startswith("behavior reward first differs at step 1")
