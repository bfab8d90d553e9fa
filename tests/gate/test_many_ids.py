"""A package with more ids than can be searched, or replayed, while one waits."""

import os
import sys

from gymnasium.envs.registration import EnvSpec, registry

from anarres_adapters.formats.gymnasium.describe import _edited_at
from anarres_hooks.accept import accept
from anarres_hooks.progress import SEARCHED
from tests.specimens import add_walk, walk


def test_an_id_that_cannot_be_built_is_told_before_any_search(workspace):
    add_walk(workspace, top="gym.register('Lost-v0', 'lost:Lost')", prize="open('played', 'w').write('x')")
    assert "`Lost-v0`: cannot be built" in workspace.anarres("accept", status=1).stdout
    assert not (workspace / "played").exists()


def test_only_the_ids_that_are_searched_are_counted_as_such(workspace):
    add_walk(workspace, ids={"A-v0": {}, "B-v0": {"size": 3}})
    accept([workspace.root], python=sys.executable)
    workspace.edit("envs/walk/walk.py", "'size': 3", "'size': 4")
    heard = []
    accept(
        [workspace.root], python=sys.executable, progress=lambda _, total, unit: heard.append((total, unit))
    )
    assert {total for total, unit in heard if unit == SEARCHED} == {1}


def test_an_id_is_as_recent_as_its_class_although_a_package_hands_that_on(workspace, monkeypatch):
    workspace.write("walks/envs/__init__.py", "from walks.envs.walk import Walk")
    os.utime(workspace.write("walks/envs/walk.py", walk()), (7, 7))
    monkeypatch.setitem(registry, "Walk-v0", EnvSpec("Walk-v0", "walks.envs:Walk"))
    assert _edited_at("Walk-v0", [str(workspace.root)]) == 7
