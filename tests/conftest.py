import os

import pytest
from hypothesis import HealthCheck, settings

from tests.support.deploying import shrink_runtime

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def installers_env():
    """With the real home, which tells pip, uv and npm where packages come from."""
    return dict(os.environ)


@pytest.fixture(autouse=True, scope="session")
def empty_home(tmp_path_factory, installers_env):
    """No test sees the settings of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOME", str(tmp_path_factory.mktemp("home")))
        patch.delenv("CLAUDE_CONFIG_DIR", raising=False)
        yield


@pytest.fixture(autouse=True)
def small_runtime(request):
    """Only live tests run a deployed runtime, so only they pay for building one."""
    with pytest.MonkeyPatch.context() as patch:
        yield None if request.node.get_closest_marker("live") else shrink_runtime(patch)


@pytest.fixture(autouse=True)
def no_syncing(monkeypatch):
    """No test cuts the power, and a runtime that has reached the disk can take seconds to delete."""
    monkeypatch.setattr(os, "fsync", lambda _: None)


@pytest.fixture(scope="session")
def claude():
    return binary_in("LASTWORD_CLAUDE")


@pytest.fixture(scope="session")
def old_claude():
    """Release 2.1.138, the last to ignore a hook's `args`."""
    return binary_in("LASTWORD_OLD_CLAUDE")


@pytest.fixture(scope="session")
def oldest_claude():
    """The oldest release on which the seat runs."""
    return binary_in("LASTWORD_OLDEST_CLAUDE")


@pytest.fixture(scope="session")
def pwsh():
    return binary_in("LASTWORD_PWSH")


def binary_in(variable):
    """Asking for live tests without a binary is a failure, never a skip."""
    path = os.environ.get(variable, "")
    if not os.path.isfile(path):
        pytest.fail(f"{variable} must name a binary", pytrace=False)
    return os.path.realpath(path)
