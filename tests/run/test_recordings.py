"""The model agrees with everything that real releases were seen to do."""

import pytest

from chain.mods.host import Host
from tests.support.model import chain_of, modelled
from tests.support.scenarios import each_recorded


@pytest.fixture(scope="module")
def host():
    with Host() as shared:
        yield shared


@pytest.mark.parametrize("version", ["2.1.358", "2.1.287"])
@pytest.mark.parametrize("scenario", each_recorded())
def test_the_model_agrees_with_the_recording(scenario, version, host):
    recording = scenario["recorded"][version]
    lineup, traces = modelled(scenario, version, host=host)
    seen = {
        "starts": lineup.starts,
        "chain": chain_of(lineup),
        "outcomes": [trace.outcome for trace in traces],
    }
    assert {key: seen[key] for key in recording} == recording
