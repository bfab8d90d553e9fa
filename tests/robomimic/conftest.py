import pytest

from tests.robomimic.datasets import Dataset


@pytest.fixture
def dataset(workspace):
    return Dataset(workspace)
