import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given

from anarres_adapters.envelope.values import stable
from anarres_adapters.spaces.model import space_facts
from tests.envelope import values_module
from tests.envelope.specimens import SPACES
from tests.interpreters import interpreter
from tests.workspace import REPOSITORY


def printed(python, folder, hash_seed):
    folder.mkdir(parents=True)
    shutil.copy(values_module.__file__, folder)
    environment = os.environ | {"PYTHONHASHSEED": hash_seed, "PYTHONPATH": str(REPOSITORY / "adapters")}
    return subprocess.check_output([python, "values_module.py"], cwd=folder, env=environment, text=True)


def test_values_are_the_same_in_another_folder_and_process(tmp_path):
    here = printed(sys.executable, tmp_path / "here", "1")
    assert here == printed(sys.executable, tmp_path / "some where" / "else", "2")
    assert '"/' not in here
    assert " at 0x" not in here


@pytest.mark.heavy
@pytest.mark.parametrize(
    ("python", "pins"),
    [
        ("3.10", ("gymnasium==0.26.3", "numpy==1.23.5")),
        ("3.12", ("gymnasium==0.29.1", "numpy==1.26.4")),
        ("3.13", ("gymnasium==1.1.1", "numpy==2.2.6")),
    ],
)
def test_values_and_spaces_are_the_same_on_other_versions(tmp_path, python, pins):
    there = printed(interpreter(*pins, python=python), tmp_path / "there", "1")
    assert json.loads(there) == json.loads(printed(sys.executable, tmp_path / "here", "2"))


def test_different_values_look_different():
    texts = [json.dumps(stable(value)) for value in values_module.VALUES]
    assert [text for text in texts if texts.count(text) > 1] == []


def test_plain_json_is_left_alone():
    value = {
        "a": [1, 2.5, None, True],
        "url": "https://example.invalid/tmp/a",
        "id": "ALE/Pong-v5",
        "or": "a / b",
    }
    assert stable(value) == value


def test_paths_become_relative(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    assert stable(f"no file '{Path.cwd()}/assets/arm.xml'") == "no file 'assets/arm.xml'"
    assert stable(Path.cwd()) == "<path .>"
    assert stable(f"{tmp_path}/project-two/a") == "project-two/a"
    assert stable(f"{Path.cwd()}/.venv/lib/python3.12/site-packages/sim/arm.xml") == "sim/arm.xml"
    assert stable("/Users/ana/data") == stable("/home/ana/data") == "~/data"
    with tempfile.TemporaryDirectory() as folder:
        assert stable(f"{folder}/log") == "<tmp>/<random>/log"


def test_the_machines_variables_and_a_urls_password_are_left_out():
    assert stable(os.environ.get) == {"<method get>": "<os.environ>"}
    assert stable({**os.environ, "MUJOCO_GL": "egl"}) == "<os.environ>"
    assert stable({"PATH": "bin"}) == {"PATH": "bin"}
    assert stable("redis://sim:hunter2@db.invalid:6379/0") == "redis://sim:<password>@db.invalid:6379/0"


def test_an_object_that_cannot_be_read_is_still_named():
    class Hostile:
        def __repr__(self):
            raise RuntimeError

    assert stable(Hostile()).endswith("Hostile>")


def test_values_that_share_parts_do_not_take_forever():
    value = []
    for _ in range(60):
        value = [value, value, value]
    assert len(json.dumps(stable(value))) < 10_000_000


@given(SPACES)
def test_any_space_is_held_whole_as_strict_json(space):
    whole = space_facts(space, stable)
    assert json.loads(json.dumps(whole, allow_nan=False)) == whole


def test_big_bounds_are_packed_and_read_as_they_were_written():
    high = np.full(100_000, np.inf, np.float32)
    high[0] = 4.8
    whole = space_facts(spaces.Box(0, high), stable)
    assert (whole["low"], whole["high"]) == (0.0, [4.8, {"count": 99_999, "value": "inf"}])
