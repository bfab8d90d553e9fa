import pytest

from anarres_adapters.common.errors import AnarresError
from anarres_adapters.common.requirements import require_version


@pytest.mark.parametrize("version", ["0.26", "0.26.0rc1", "0.26.1.dev3+g1f", "0.100.2", None])
def test_a_version_in_the_range_passes(version):
    assert require_version("Harbor", version, "0.26.0", "1") is None


@pytest.mark.parametrize("version", ["0.3.0", "0.25.99", "1", "1.0.0a1", "2027.1"])
def test_a_version_outside_the_range_is_told_the_range_and_the_way_out(version):
    with pytest.raises(AnarresError) as raised:
        require_version("Harbor", version, "0.26", "1")
    assert f"has Harbor {version}," in str(raised.value)
    assert "pip install 'harbor>=0.26,<1'" in str(raised.value)
