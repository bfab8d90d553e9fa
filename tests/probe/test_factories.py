import subprocess
import sys

import pytest

from anarres.errors import AnarresError
from anarres.measure.policy import find_policy
from anarres.measure.probing.probe import Probe
from anarres.measure.qualification import qualify
from tests.probe.specimens import WALK, checks, manifest, project_at, values
from tests.workspace import Workspace

FACTORIES = """
import rlmesh
from rlmesh import spaces

class Walks(rlmesh.EnvFactory):
    def prepare(self):
        self.ready = True
    def make(self, length=20, pay=1.0):
        assert self.ready
        return Walk(length, float(pay))
    @classmethod
    def enumerate_variants(cls):
        yield rlmesh.Variant("short", {"length": 5})
        yield rlmesh.Variant("long", {"length": 15})

class Broken(Walks):
    @classmethod
    def enumerate_variants(cls):
        yield rlmesh.Variant("fine", {"length": 5})
        yield rlmesh.Variant("nan", {"pay": "inf"})

class Native:
    observation_space = spaces.Box(0, 10, shape=[1], dtype="float32")
    action_space = spaces.Box(-1, 1, shape=[1], dtype="float32")
    def reset(self, *, seed=None, options=None):
        self.t = 0
        return np.array([seed % 10], np.float32)
    def step(self, action):
        self.t += 1
        return np.array([self.t], np.float32), float(action[0]), self.t == 4, False, {}

def native():
    return Native()

class Arm(Walk):
    def __init__(self):
        super().__init__(length=3)
        self.observation_space = gymnasium.spaces.Dict(grip=gymnasium.spaces.Box(-100, 100, (1,)))
        self.action_space = gymnasium.spaces.Box(-10, 10, (1,))
    def see(self):
        return {"grip": np.array([self.t], np.float32)}
    def reward(self, action):
        return float(action[0])

from rlmesh import adapters

GRIPPER = adapters.Action(adapters.Actuator(adapters.ACTION_GRIPPER, dim=1))

class Tagged(rlmesh.EnvFactory):
    tags = adapters.EnvTags(observation={"grip": adapters.StateTag(adapters.GRIPPER_POS)}, action=GRIPPER)
    def make(self):
        return Arm()

import rlmesh.numpy

class Adapted(rlmesh.numpy.Model):
    spec = adapters.ModelSpec(input={"state": adapters.State(adapters.GRIPPER_POS)}, output=GRIPPER)
    def predict(self, observation):
        return observation["state"] + 1

class Hooked:
    spec, open = Adapted.spec, False
    def reset(self):
        assert not self.open
        self.steps, self.open = 0, True
    def on_episode_end(self):
        self.open = False
    def predict(self, observation):
        self.steps += 1
        return observation["state"] + self.steps

def vector():
    return gymnasium.make_vec("CartPole-v1", 2)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("factories"))
    workspace.write("factories.py", WALK + FACTORIES)
    workspace.write("agent.py", "one = lambda seen: 1\nfar = lambda seen: [5.0]\n")
    for name in ("Walks", "Broken", "native", "vector", "Tagged"):
        manifest(workspace, name, f"python://factories:{name}", "v1", "rlmesh", "rlmesh-factory")
    with project_at(workspace.root) as opened:
        yield opened


def measured(project, name, policy, *words):
    probe = Probe(project.environment(project.root / name), find_policy(project, policy, "v1"), words)
    return probe.measure().record()


def test_tasks_are_spread_over_the_catalog(project):
    record = measured(project, "Walks", "agent:one", "--tasks", "8", "--env-kwargs", '{"pay": 3}')
    assert record["ready"]
    assert (values(record)["mean_cost"], values(record)["mean_return"]) == (10, 30)


def test_a_faulty_variant_is_named_and_can_be_reproduced(project):
    qualified = qualify(project.environment(project.root / "Broken"))
    failure = checks(qualified.report)["finite_rewards"]
    assert failure["summary"].startswith("nan: at step 1")
    assert [task["status"] for task in qualified.report["tasks"]] == ["sound", "repair"]
    command = [sys.executable, "-c", failure["reproduce"]]
    assert (
        "inf" in subprocess.run(command, cwd=project.root, capture_output=True, text=True, check=True).stdout
    )


def test_an_environment_with_rlmeshs_own_spaces_is_played(project):
    record = measured(project, "native", "agent:far", "--tasks", "2")
    assert record["ready"]
    assert values(record)["mean_return"] == 4


def test_a_models_spec_adapts_it_to_a_tagged_environment(project):
    assert (
        values(measured(project, "Tagged", "factories:Adapted", "--tasks", "2"))["mean_return"] == 1 + 2 + 3
    )
    with pytest.raises(AnarresError, match="does not fit"):
        measured(project, "Walks", "factories:Adapted")


def test_a_plain_object_with_a_spec_has_both_its_hooks_called(project):
    found = values(measured(project, "Tagged", "factories:Hooked", "--tasks", "2"))
    assert (found["mean_return"], found["invalid_share"]) == (1 + 3 + 5, 0)


def test_a_vector_of_environments_is_refused(project):
    (failure,) = qualify(project.environment(project.root / "vector")).failures
    assert "vector of environments" in failure["summary"]
