import json
import shutil

import pytest

from tests.interpreters import interpreter
from tests.workspace import REPOSITORY

EXAMPLE = REPOSITORY / "examples/guess-openenv"
TOOLS = '''
from fastmcp import FastMCP
from openenv.core.env_server import CallToolAction, CallToolObservation, MCPEnvironment, Observation, State
from openenv.core.env_server import create_app


class Desk(MCPEnvironment):
    def __init__(self):
        tools = FastMCP("desk")

        @tools.tool
        def submit(answer: str) -> str:
            """Hand in the answer."""
            return answer

        super().__init__(tools)

    def reset(self, seed=None):
        return Observation(metadata={"question": "Say 42."})

    async def step_async(self, action):
        observation = await super().step_async(action)
        if isinstance(action, CallToolAction):
            observation.reward, observation.done = float(action.arguments.get("answer") == "42"), True
        return observation

    def _step_impl(self, action):
        raise NotImplementedError

    state = State()


app = create_app(Desk, CallToolAction, CallToolObservation)
'''


class Packages:
    """Copies of the example in a repository whose interpreter has OpenEnv."""

    def __init__(self, workspace):
        self.workspace = workspace
        python = interpreter("openenv==0.10.*")
        workspace.write("pyproject.toml", f"[tool.anarres]\npython = {json.dumps(python)}\n")

    def add(self, name="guess", *edits):
        """Each edit is the old and new text of the game, after the name of another file if it is one's."""
        ignored = shutil.ignore_patterns("anarres.*", ".*")
        shutil.copytree(EXAMPLE, self.workspace / name, ignore=ignored, dirs_exist_ok=True)
        self.edit(name, *edits)
        self.init(name)

    def add_tools(self, name="desk"):
        self.workspace.write(f"{name}/openenv.yaml", "name: desk\n")
        self.workspace.write(f"{name}/server/app.py", TOOLS)
        self.init(name)

    def init(self, name):
        self.workspace.anarres("init", name, "--adapter", "openenv", "--license", "MIT", "--force")

    def edit(self, name, *edits):
        for *file, old, new in edits:
            self.workspace.edit(f"{name}/{file[0] if file else 'server/game.py'}", old, new)


@pytest.fixture
def packages(workspace):
    return Packages(workspace)
