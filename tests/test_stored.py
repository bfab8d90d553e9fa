"""What users have stored opens whole. A new format gets a new folder in `stored/`; the old ones stay."""

import json
import shutil

import pytest

from tests.specimens import drift
from tests.workspace import REPOSITORY


@pytest.fixture(params=sorted((REPOSITORY / "tests/stored").glob("v*")), ids=lambda path: path.name)
def stored(request, workspace):
    shutil.copytree(request.param, workspace.root, dirs_exist_ok=True)
    return workspace


def test_a_snapshot_still_passes_and_still_catches_drift(stored):
    assert {finding["rule"] for finding in stored.json("check")["findings"]} <= {"runtime"}
    stored.edit("walk/walk.py", "1.0", "2.0")
    assert [finding["rule"] for finding in drift(stored)] == ["trace-reward"]


def test_a_measurement_still_gives_its_record(stored):
    stored.anarres("validate", "measurement", "record.json")
    assert stored.json("measure", "measurement") == json.loads((stored / "record.json").read_text())
