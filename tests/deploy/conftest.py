import pytest

from chain.live.scenario import lay_out
from tests.support.deploying import shrink_runtime


@pytest.fixture
def machine(tmp_path):
    """Lays out a scenario's machine, and gives its root."""

    def make(**scenario):
        lay_out(scenario, tmp_path / "root")
        return tmp_path / "root"

    return make


@pytest.fixture(autouse=True)
def small_runtime(request, monkeypatch):
    return None if request.node.get_closest_marker("live") else shrink_runtime(monkeypatch)
