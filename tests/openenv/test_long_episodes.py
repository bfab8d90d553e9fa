"""An OpenEnv package with long episodes, and a policy with state of its own."""

import pyarrow.parquet as pq
import pytest

from tests.probe.specimens import probe_words

pytestmark = pytest.mark.heavy

LONG = """
from openenv.core.env_server import Action, Environment, Observation, State, create_app


class Coin(Action):
    heads: bool


class Long(Environment):
    state = State()

    def reset(self, seed=None):
        self.steps = self.total = 0
        return Observation()

    def step(self, action):
        self.steps += 1
        self.total += action.heads * 2.0 ** -self.steps
        return Observation(done=self.steps == LENGTH, reward=self.total * (self.steps == LENGTH))


app = create_app(Long, Coin, Observation)
"""
POLICY = """
import random

class Policy:
    rng = random.Random(0)
    def reset(self):
        self.steps = 0
    def on_episode_end(self):
        del self.steps
    def predict(self, seen):
        self.steps += 1
        return {"heads": self.steps == 1 or self.rng.random() < 0.5}
"""


@pytest.mark.parametrize(("length", "tasks"), [(1440, 1), (40, 32)])
def test_episodes_are_played_whole_and_each_with_its_own_noise(packages, length, tasks):
    workspace = packages.workspace
    workspace.write("long/openenv.yaml", "name: long\n")
    workspace.write("long/server/app.py", f"LENGTH = {length}\n{LONG}")
    workspace.write("agent.py", POLICY)
    packages.init("long")
    words = probe_words("long", "--tasks", tasks, policy="agent:Policy", revision="v1")
    attributes = workspace.json("probe", *words)["attributes"]
    assert attributes["terminated_share"] == 1 and "policy_carries_state" not in attributes
    returns = pq.read_table(workspace / "out/attempts.parquet")["reward"].to_pylist()
    assert len(set(returns)) == 4 * tasks and min(returns) >= 0.5
