import pytest

from tests.support.policies import Site


@pytest.fixture
def site(tmp_path):
    return Site(tmp_path / "root")
