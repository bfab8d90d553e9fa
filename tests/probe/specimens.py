"""Small environments with one fault each, and ways to put a source in a workspace."""

import sys

from anarres.project.project import Project
from anarres.project.revision import content_revision

WALK = """
import gymnasium
import numpy as np


class Walk(gymnasium.Env):
    '''Twenty steps from a random start. Action 1 earns 1.'''

    def __init__(self, length=20, pay=1.0):
        self.observation_space = gymnasium.spaces.Box(-100, 100, (2,), np.float32)
        self.action_space = gymnasium.spaces.Discrete(2)
        self.length, self.pay = length, pay

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.seed_given, self.t, self.x = seed, 0, self.np_random.uniform(-1, 1)
        return self.see(), {}

    def see(self):
        return np.array([self.t % 50, self.x], np.float32)

    def step(self, action):
        self.t += 1
        return self.see(), self.reward(action), self.t == self.length, False, {}

    def reward(self, action):
        return self.pay * float(action)

"""


def project_at(root):
    return Project(root, sys.executable)


def register(*names, **options):
    return "".join(f"\ngymnasium.register('{name}-v0', {name}, **{options!r})" for name in names) + "\n"


def manifest(workspace, name, uri, revision, adapter="gymnasium", native_format="gymnasium"):
    workspace.write(
        f"{name}/anarres.toml",
        f"""
        schema_version = "anarres.environment-source.v1"
        environment_id = "{name}"
        domain = "control"
        adapter = "{adapter}"
        adapter_version = "1"
        native_format = "{native_format}"

        [source]
        uri = "{uri}"
        revision = "{revision}"
        license = "MIT"
        """,
    )


def revision(workspace, path):
    with Project(workspace.root) as project:
        return content_revision(project, workspace / path)


def source(workspace, code=None, name="walk"):
    """A pinned source of `Walk` and `code`."""
    workspace.write(f"{name}/{name}_env.py", WALK + (code or register("Walk")))
    manifest(workspace, name, ".", revision(workspace, name))


def stock(workspace, env_id, name="stock"):
    manifest(workspace, name, f"gymnasium://{env_id}", "as-installed")


def probe_words(name="walk", *rest, policy="random", revision="builtin:1", output="out"):
    return (name, "--policy", policy, "--policy-revision", revision, "-o", output, "--force", "--", *rest)


def values(profile_input):
    return {each["name"]: each["value"] for each in profile_input["coordinates"]}


def checks(report):
    return {check["check_id"]: check for check in report["qualification_checks"]}
