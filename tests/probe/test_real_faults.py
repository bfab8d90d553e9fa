"""Faults that released environments are known to have."""

import pytest

from tests.interpreters import interpreter
from tests.probe.specimens import checks, probe_words, stock, values

pytestmark = pytest.mark.heavy


def failures(workspace, env_id, python):
    stock(workspace, env_id)
    report = workspace.json("qualify", "stock", "--python", python, status=1)
    return {
        name: c for name, c in checks(report).items() if (c["status"], c["severity"]) == ("fail", "error")
    }


def test_an_old_lunar_lander_leaves_its_observation_space(workspace):
    python = interpreter("gymnasium==0.29.1", "numpy==1.26.4", "Box2D==2.3.10", "pygame")
    found = failures(workspace, "LunarLander-v2", python)["observations_in_space"]
    assert "outside" in found["summary"]
    workspace.execute(python, "-c", found["reproduce"])


def test_a_used_bipedal_walker_differs_from_a_fresh_one(workspace):
    python = interpreter("gymnasium==1.4.0", "Box2D==2.3.10", "pygame-ce")
    assert "reset_clears_state" in failures(workspace, "BipedalWalker-v3", python)


def test_the_oldest_gymnasium_qualifies_and_is_probed(workspace):
    python = interpreter("gymnasium==0.26.3", "numpy==1.23.5", python="3.10")
    stock(workspace, "CartPole-v1")
    workspace.anarres("qualify", "stock", "--python", python)
    measured = workspace.json("probe", "--python", python, *probe_words("stock"))
    assert values(measured)["mean_return"] == pytest.approx(22.2, abs=3)
