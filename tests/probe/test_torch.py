"""Checkpoints that are out of the ordinary, and environments and policies written in PyTorch."""

import json

import pyarrow.parquet as pq
import pytest

from anarres_adapters.traces.episode import unpack
from tests.probe.specimens import checks, probe_words, register, source, values
from tests.probe.test_checkpoints import python, run
from tests.probe.test_policy_state import BITS
from tests.workspace import Workspace

pytestmark = pytest.mark.heavy

SPACES = """
class Whole(Walk):
    def __init__(self):
        super().__init__()
        self.action_space = gymnasium.spaces.Box(-3, 3, (1,), np.int64)
    def reward(self, action):
        return float(action[0])

class Shifted(Walk):
    def __init__(self):
        super().__init__()
        self.action_space = gymnasium.spaces.Discrete(5, start=-2)

class Cells(Walk):
    def __init__(self, start=0):
        super().__init__()
        self.observation_space = gymnasium.spaces.Discrete(5, start=start)
    def see(self):
        return self.t % 5 + int(self.observation_space.start)

class Needle(Walk):
    '''Pays for an action near that of the checkpoint under its statistics, which no search would find.'''
    def __init__(self):
        super().__init__(length=3)
        self.action_space = gymnasium.spaces.Box(-9, 9, (1,))
    def reward(self, action):
        return float(abs(action[0] - (self.x - 0.5) * 4) < 0.002)
"""
SAVE = """
import sys
import gymnasium, torch
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize
from torch.nn.utils import prune
sys.path.insert(0, "odd")
import odd_env

for name in ("Whole", "Shifted", "Cells"):
    activation = torch.nn.ELU if name == "Whole" else torch.nn.Tanh
    model = PPO("MlpPolicy", f"{name}-v0", seed=0, policy_kwargs={"activation_fn": activation})
    for parameter in model.policy.parameters():
        parameter.data += 0.2 * torch.randn_like(parameter)
    model.save(name)
prune.l1_unstructured(model.policy.mlp_extractor.policy_net[2], "weight", 0.5)
model.save("pruned")

envs = VecNormalize(make_vec_env("Needle-v0"))
envs.obs_rms.mean[:], envs.obs_rms.var[:] = [0, 0.5], [1, 1 / 16]
envs.save("needle.stats")
model = PPO("MlpPolicy", envs, policy_kwargs={"net_arch": []})
model.policy.action_net.weight.data[:] = torch.tensor([0.0, 1.0])
model.save("Needle")

from onnx import helper, save
for name, options in (("sampling", {}), ("seeded", {"seed": 1.0})):
    node = helper.make_node("RandomUniformLike", ["seen"], ["action"], **options)
    seen, action = (helper.make_tensor_value_info(key, 1, ["batch", 2]) for key in ("seen", "action"))
    graph, opset = helper.make_graph([node], name, [seen], [action]), helper.make_opsetid("", 17)
    save(helper.make_model(graph, opset_imports=[opset], ir_version=8), f"{name}.onnx")
"""
REPLAY = """
import json, sys
import gymnasium, stable_baselines3
sys.path.insert(0, "odd")
import odd_env

model, env, returns = stable_baselines3.PPO.load(sys.argv[1]), gymnasium.make(f"{sys.argv[1]}-v0"), []
for seed in json.loads(sys.argv[2]):
    seen, total = env.reset(seed=seed)[0], 0
    for _ in range(20):
        seen, reward, *_ = env.step(model.predict(seen, deterministic=True)[0])
        total += reward
    returns.append(total)
print(json.dumps(returns))
"""
TENSORS = """
import torch

class Arm(Walk):
    def __init__(self):
        super().__init__()
        self.action_space = gymnasium.spaces.Box(-1, 1, (2,))
    def see(self):
        return torch.as_tensor(super().see())
    def reward(self, action):
        return action.float().clamp(min=0).sum()
"""
AGENTS = """
import torch
push = lambda seen: torch.ones_like(seen)

class Sampling(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.generator = torch.Generator().manual_seed(0)
    def forward(self, seen):
        return torch.randint(2, (), generator=self.generator)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("torch"))
    workspace.git("init", "-q")
    workspace.write(
        "pyproject.toml",
        f"""
        [tool.anarres]
        python = {json.dumps(python())}
        [tool.anarres.environments.needle]
        qualify = ["--oracle", "sb3:Needle.zip", "--vecnormalize", "needle.stats"]
        """,
    )
    source(workspace, SPACES + register("Whole", "Shifted", "Cells", "Needle"), name="odd")
    source(workspace, SPACES + register("Needle"), name="needle")
    source(workspace, TENSORS + register("Arm"), name="arm")
    source(workspace, BITS + register("Bits"), name="bits")
    workspace.write("agents.py", AGENTS)
    run(workspace, SAVE)
    return workspace


def attempts(workspace):
    return pq.read_table(workspace / "out/attempts.parquet").to_pydict()


def checkpoint(name, *words, file=None):
    few = ("--variant", f"{name}-v0", "--tasks", "4", "--group-size", "1", "--deterministic")
    return probe_words("odd", *few, *words, policy=f"sb3:{file or name}.zip", revision="v1")


@pytest.mark.parametrize("name", ["Whole", "Shifted"])
def test_integer_and_shifted_actions_are_the_librarys(project, name):
    project.anarres("probe", *checkpoint(name))
    table = attempts(project)
    expected = run(project, REPLAY, name, json.dumps(table["reset_seed"]))
    assert table["reward"] == pytest.approx(expected, abs=1e-3)


def test_a_pruned_network_and_shifted_observations_are_refused(project):
    assert "by pruning" in project.anarres("probe", *checkpoint("Cells", file="pruned"), status=1).stderr
    shifted = checkpoint("Cells", "--env-kwargs", '{"start": -2}')
    assert "trained on the observation space" in project.anarres("probe", *shifted, status=1).stderr


def test_traces_give_the_oracle_its_statistics(project):
    project.anarres("accept", "needle")
    trace = json.loads((project / "needle/anarres.lock.json").read_text())["entries"]["Needle-v0"]["trace"]
    assert any(unpack(episode["reward"])[1:] == ["1.0"] * 3 for episode in trace["episodes"])


def test_an_environment_of_tensors_is_given_them_by_qualify_and_probe(project):
    report = project.json("qualify", "arm", "--", "--oracle", "agents:push", "--reward-threshold", "40")
    assert report["ready"] and checks(report)["oracle_succeeds"]["status"] == "pass"
    random = values(project.json("probe", *probe_words("arm")))
    assert random["invalid_share"] == 0 and random["mean_return"] == pytest.approx(10, abs=1)
    pushed = project.json("probe", *probe_words("arm", policy="agents:push", revision="v1"))
    assert values(pushed)["mean_return"] == 40


@pytest.mark.parametrize("policy", ["agents:Sampling", "onnx:sampling.onnx", "onnx:seeded.onnx"])
def test_a_policys_noise_does_not_repeat_from_shard_to_shard(project, policy):
    measured = project.json("probe", *probe_words("bits", policy=policy, revision="v1"))
    assert len(set(attempts(project)["reward"])) == 256
    assert ("policy_carries_state" in measured["attributes"]) == ("seeded" in policy)
