import os

import pytest

from tests.harbor import sandbox as real
from tests.workspace import Workspace

NO_ENGINE = '#!/bin/sh\necho "$@" >> "$0.calls"\nexit 1\n'


@pytest.fixture(scope="session")
def sandbox():
    return real.build()


@pytest.fixture(scope="session")
def new_project(sandbox, tmp_path_factory):
    """Makes repositories whose interpreter has Harbor. Their `docker` is a stand-in with no engine."""

    def make():
        folder = tmp_path_factory.mktemp("harbor")
        project = Workspace(folder / "project")
        project.git("init", "-q", "-b", "main")
        project.write("pyproject.toml", f'[tool.anarres]\npython = "{sandbox.python}"\n')
        project.write("../bin/docker", NO_ENGINE).chmod(0o755)
        project.env["PATH"] = os.pathsep.join([str(folder / "bin"), project.env["PATH"], sandbox.programs])
        project.env["TMPDIR"] = str(project.write("../tmp/.keep", "").parent.resolve())
        project.env.pop("OPENAI_BASE_URL", None)
        return project

    return make


@pytest.fixture
def project(new_project):
    return new_project()
