import pytest

from chain.live.scenario import lay_out


@pytest.fixture
def machine(tmp_path):
    """Lays out a scenario's machine, and gives its root."""

    def make(**scenario):
        lay_out(scenario, tmp_path / "root")
        return tmp_path / "root"

    return make
