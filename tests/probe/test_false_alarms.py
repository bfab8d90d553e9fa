"""Sound environments that `qualify` must not blame, each beside a faulty one that it must."""

import pytest

from tests.interpreters import interpreter
from tests.probe.specimens import checks, source

CODE = """
import gymnasium as gym

class Shared(gym.Env):
    metadata = {"render_modes": ["rgb_array"], "render_fps": 1}
    observation_space, action_space = gym.spaces.Discrete(31), gym.spaces.Discrete(9)

    def __init__(self, render_mode=None):
        self.render_mode = render_mode

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.t = 0
        return 0, {}

    def step(self, action):
        self.t += 1
        return self.t, float(action), self.t == 30, False, {}

    def render(self):
        RENDER

gym.register("Shared-v0", Shared)
"""


def qualified(workspace, code, *words):
    source(workspace, code)
    return checks(workspace.json("qualify", "walk", *words, status=None))


def test_a_class_attribute_space_and_a_lack_of_opengl_are_no_faults(workspace):
    found = qualified(
        workspace, CODE.replace("RENDER", "raise RuntimeError('could not create an OpenGL context')")
    )
    assert found["instances_independent"]["status"] == "pass"
    assert found["renders"]["status"] == "unknown"
    assert found["renders"]["summary"].startswith("not checked") and "OpenGL" in found["renders"]["summary"]


def test_shared_state_and_a_typo_in_render_are_faults(workspace):
    found = qualified(
        workspace, CODE.replace("RENDER", "from walk import frame").replace("self.t", "Shared.t")
    )
    assert (found["instances_independent"]["status"], found["renders"]["status"]) == ("fail", "fail")


@pytest.mark.heavy
@pytest.mark.parametrize("backend", ["glfw", "egl", "osmesa", "disable"])
def test_mujoco_renders_or_is_not_checked(workspace, backend):
    workspace.env["MUJOCO_GL"] = backend
    render = "import mujoco; return mujoco.Renderer(mujoco.MjModel.from_xml_string('<mujoco/>')).render()"
    python = interpreter("gymnasium[mujoco]==1.4.0")
    check = qualified(workspace, CODE.replace("RENDER", render), "--python", python)["renders"]
    assert check["status"] == "pass" or check["summary"].startswith("not checked")
