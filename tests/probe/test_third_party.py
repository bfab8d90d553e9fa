import os
import shutil
import sys

import pytest

from anarres.errors import AnarresError
from anarres.measure.policy import find_policy
from anarres.measure.probing.probe import probe_of
from anarres.measure.qualification import qualify, stored_qualification
from tests.probe.specimens import project_at
from tests.workspace import BIN, REPOSITORY

EXAMPLE = REPOSITORY / "examples" / "sat-adapter"
pytestmark = pytest.mark.skipif(sys.version_info < (3, 11), reason="the example adapter needs tomllib")


@pytest.fixture
def formulas(workspace, monkeypatch):
    workspace.env["PATH"] = os.pathsep.join([str(EXAMPLE), str(BIN), os.environ["PATH"]])
    monkeypatch.setenv("PATH", workspace.env["PATH"])
    shutil.copytree(EXAMPLE / "formulas", workspace / "formulas", ignore=shutil.ignore_patterns("anarres*"))
    workspace.anarres("init", "formulas", "--adapter", "sat", "--license", "MIT")
    return workspace


def test_the_pipelines_functions_store_a_third_partys_results(formulas):
    for cached in (False, True):
        with project_at(formulas.root) as project:
            environment, policy = (
                project.environment(formulas / "formulas"),
                find_policy(project, "random", "v1"),
            )
            assert bool(stored_qualification(environment)) == cached
            assert qualify(environment).ready
            measured = probe_of(environment, policy, ["--group-size", "8"]).measure()
            assert (measured.cached, measured.record()["probe_contract"]["group_size"]) == (cached, 8)
            with pytest.raises(AnarresError, match="exited with status 2"):
                probe_of(environment, policy, ["--unknown"]).measure()
            assert not qualify(environment, ["--unknown"]).ready
            assert stored_qualification(environment, ["--unknown"]) is None


def test_the_commands_hand_over_arguments_and_status(formulas):
    words = ("probe", "formulas", "--policy", "random", "--policy-revision", "builtin:1", "-o", "out")
    formulas.anarres(*words, "--", "--group-size", "3")
    assert '"group_size": 3' in (formulas / "out/probe.json").read_text()
    assert "--force" in formulas.anarres(*words, status=1).stderr
    assert "attempts at each formula" in formulas.anarres("probe", "formulas", "--", "--help").stdout
    formulas.anarres("qualify", "formulas", "--", "--unknown", status=2)
