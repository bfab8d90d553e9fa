import pytest
from hypothesis import settings

from tests.workspace import REPOSITORY, Workspace

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def workspace(tmp_path):
    """An empty git repository."""
    made = Workspace(tmp_path / "project")
    made.git("init", "-q", "-b", "main")
    return made


@pytest.fixture(scope="session")
def shared():
    """Specifications and real samples, which lie beside the repository on some machines."""
    folder = REPOSITORY.parent / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is absent")
    return folder
