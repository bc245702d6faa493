"""The recordings are what the binary does."""

import pytest

from chain.live.drift import replay
from chain.live.sandbox import version_of
from tests.support.scenarios import each_recorded

pytestmark = pytest.mark.live


@pytest.fixture(scope="module")
def version(claude):
    return version_of(claude)


@pytest.mark.parametrize("scenario", each_recorded())
def test_the_binary_does_what_was_recorded(scenario, claude, version):
    assert replay(scenario, claude, version).changes == []
