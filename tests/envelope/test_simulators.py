"""MuJoCo, Box2D and PyTorch, in an interpreter that has them beside the real rlmesh."""

import json

import pytest

from tests.interpreters import interpreter
from tests.specimens import drift

pytestmark = pytest.mark.heavy

EVERY_ID = """
import gymnasium
from rlmesh import Param, ParamSpec

def is_simulated(spec):
    return any(f"envs.{name}" in str(spec.entry_point) for name in ("mujoco", "box2d"))

class Factory:
    IDS = tuple(name for name, spec in gymnasium.registry.items() if is_simulated(spec))
    params = ParamSpec(Param("id", choices=IDS))
    tag_params = ("id",)
    tags_for = staticmethod(lambda id: None)
    def make(self, id="Ant-v5"):
        return gymnasium.make(id)
"""
TENSORS = """
import gymnasium, rlmesh, rlmesh.torch, torch
from gymnasium import spaces

class Arm(gymnasium.Env):
    observation_space = spaces.Box(torch.tensor([-9.1, -torch.inf]).numpy(), 9, (2,))
    action_space = rlmesh.spaces.Box(-1, 1, (2,))
    def reset(self, *, seed=None, options=None):
        self.x = torch.zeros(2)
        return self.x, {}
    def step(self, action):
        self.x = (self.x + action.float()).clamp(-9, 9)
        return self.x, -self.x.abs().sum(), self.x[0] > 1, False, {}

class Factory(rlmesh.torch.EnvFactory):
    @classmethod
    def enumerate_variants(cls):
        yield rlmesh.Variant("far", {"home": torch.ones(2)}, scale=torch.tensor(0.1), shape=torch.Size([2]))
    @classmethod
    def enumerate_params(cls):
        return {"gain": torch.linspace(0, 1, 3), "dtype": [torch.float16]}
    def make(
        self,
        home: torch.Tensor = torch.zeros(2),
        dtype: torch.dtype = torch.float32,
        device=torch.device("cpu"),
        encoder=torch.nn.Sequential(torch.nn.Linear(2, 3)),
    ):
        return Arm()
"""


@pytest.fixture(scope="module")
def python():
    return interpreter("rlmesh==0.1.0", "torch==2.13.0", "gymnasium[mujoco,box2d]==1.4.0")


def agreed(workspace, python, source):
    workspace.write("arm.py", source)
    ours = workspace.anarres("describe", "arm:Factory", "--python", python).stdout
    theirs = workspace.execute(python, "-m", "rlmesh._describe", "arm:Factory").stdout
    assert ours.partition(',"runtime"')[0] == theirs.partition(',"runtime"')[0]
    return json.loads(ours)


def test_mujoco_and_box2d_ids_have_the_same_bytes(workspace, python):
    branches = agreed(workspace, python, EVERY_ID)["env_contracts"]["branches"]
    built = {branch["params"]["id"] for branch in branches if "error" not in branch["env_spec"]}
    assert {"Humanoid-v5", "Hopper-v4", "LunarLander-v3", "BipedalWalker-v3", "CarRacing-v3"} <= built


def test_a_factory_with_torch_values_has_the_same_bytes(workspace, python):
    assert "error" not in agreed(workspace, python, TENSORS)["env_spec"]


def test_a_torch_factory_is_traced_with_tensors_and_its_defaults_hold_still(workspace, python):
    workspace.write("arm.py", TENSORS)
    workspace.write("pyproject.toml", f'[tool.anarres]\npython = "{python}"')
    workspace.anarres("init", "--adapter", "rlmesh", "--uri", "python://arm:Factory", "--license", "MIT")
    workspace.anarres("accept")
    workspace.anarres("check", "--no-cache")
    workspace.edit("arm.py", "-self.x.abs()", "self.x.abs()")
    workspace.edit("arm.py", "Linear(2, 3)", "Linear(2, 4)")
    default, reward = drift(workspace)
    assert "out_features` 3 → 4" in default["message"]
    assert reward["rule"] == "trace-reward"


def test_a_batch_of_torch_environments_is_traced(workspace, python):
    batch = TENSORS.replace("class Arm(gymnasium.Env):", "class Arm(gymnasium.Env):\n    num_envs = 2")
    batch = batch.replace(
        "-self.x.abs().sum(), self.x[0] > 1, False", "-self.x.abs(), self.x > 1, self.x > 9"
    )
    workspace.write("arm.py", batch)
    workspace.write("pyproject.toml", f'[tool.anarres]\npython = "{python}"')
    workspace.anarres("init", "--adapter", "rlmesh", "--uri", "python://arm:Factory", "--license", "MIT")
    workspace.anarres("accept")
    workspace.edit("arm.py", "-self.x.abs()", "self.x.abs()")
    assert [finding["rule"] for finding in drift(workspace)] == ["trace-reward"]


def test_a_gymnasium_id_that_answers_in_tensors_is_given_them(workspace, python):
    source = TENSORS.replace("rlmesh.spaces.Box", "spaces.Box")
    workspace.write("arm.py", source + "gymnasium.register('Arm-v0', Arm, max_episode_steps=20)")
    workspace.write("pyproject.toml", f'[tool.anarres]\npython = "{python}"')
    workspace.anarres("init", "--adapter", "gymnasium", "--license", "MIT")
    assert "raised" not in workspace.anarres("accept").stdout
    workspace.edit("arm.py", "-self.x.abs()", "self.x.abs()")
    assert [finding["rule"] for finding in drift(workspace)] == ["trace-reward"]
