import os

import pytest

from tests.pipeline.projects import copy_project, write_project
from tests.workspace import BIN, Workspace


@pytest.fixture(autouse=True)
def as_in_a_workspace(monkeypatch):
    monkeypatch.setenv("PATH", str(BIN), prepend=os.pathsep)
    monkeypatch.setenv("DAGSTER_DISABLE_TELEMETRY", "1")
    monkeypatch.delenv("DAGSTER_HOME", raising=False)


@pytest.fixture(scope="session")
def first_run(tmp_path_factory):
    """A project that has been run once, and that run's report. Tests must not change it."""
    workspace = Workspace(tmp_path_factory.mktemp("first") / "project")
    workspace.git("init", "-q", "-b", "main")
    return write_project(workspace), workspace.json("run")


@pytest.fixture
def warm(first_run, workspace):
    return copy_project(first_run[0], workspace)
