import pytest

from authz.deploy import runtime
from chain.live.scenario import lay_out


@pytest.fixture
def machine(tmp_path):
    """Lays out a scenario's machine, and gives its root."""

    def make(**scenario):
        lay_out(scenario, tmp_path / "root")
        return tmp_path / "root"

    return make


@pytest.fixture(autouse=True)
def small_runtime(request, monkeypatch):
    """Copying the libraries is most of a deployment's time, and only a live test runs them."""
    if not request.node.get_closest_marker("live"):
        monkeypatch.setattr(runtime, "ENTRY_POINTS", ("policies",))
        monkeypatch.setattr(runtime, "_LIBRARIES", ())
