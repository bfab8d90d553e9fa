"""The scripts in ../shared/cases, each of which exits 0 once its fault is gone."""

import pytest

from tests.programs import from_debian
from tests.workspace import REPOSITORY

SCRIPTS = sorted(
    path for path in REPOSITORY.parent.glob("shared/cases/scripts/*.sh") if path.name != "lib.sh"
)


@pytest.mark.heavy
@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_a_reported_fault_stays_fixed(workspace, script):
    from_debian("gcc", "gcc")
    done = workspace.execute("bash", script, status=None)
    assert done.returncode == 0, done.output
