"""`--no-cache` of `run` and `compare`."""

import time

import pytest

from tests.specimens import add_walk

PANEL = '[tool.anarres.panels.p]\nenvironments = ["walk"]\npolicy = "random"\nargs = ["--tasks", "8"]\n'


@pytest.mark.heavy
@pytest.mark.parametrize(
    "words",
    [["run"], pytest.param(["compare", "envs/walk", "--policy", "random"], marks=pytest.mark.heavy)],
)
def test_fresh_results_replace_the_stored_ones(workspace, words):
    add_walk(workspace)
    workspace.write("pyproject.toml", PANEL)
    time.sleep(0.05)  # a file that has only just changed is not trusted to stay so
    first = workspace.json(*words)
    stored = set((workspace / ".anarres/store/results").glob("*/*"))
    if words == ["run"]:
        assert workspace.json("run", "--no-cache", "--dry-run")["stale"] == first["computed"]
        assert all(path.exists() for path in stored)
    fresh = workspace.json(*words, "--no-cache")
    assert fresh["computed"] == first["computed"] and not fresh["reused"]
    assert stored and not any(path.exists() for path in stored)
    later = workspace.json(*words)
    assert later["reused"] == first["computed"] and later["panels"] == fresh["panels"]
