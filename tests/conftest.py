import os

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def claude():
    """The binary for live tests. Asking for them without one is a failure, never a skip."""
    path = os.environ.get("LASTWORD_CLAUDE", "")
    if not os.path.isfile(path):
        pytest.fail("LASTWORD_CLAUDE must name a Claude Code binary", pytrace=False)
    return os.path.realpath(path)
