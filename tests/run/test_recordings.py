"""The model agrees with everything that real releases were seen to do."""

import pytest

from chain.live.scenario import recorded
from chain.mods.host import Host
from tests.support.model import chain_of, modelled


@pytest.fixture(scope="module")
def host():
    with Host() as shared:
        yield shared


RECORDINGS = [
    pytest.param(s, version, id=f"{s['name']}@{version}") for s in recorded() for version in s["recorded"]
]


@pytest.mark.parametrize(("scenario", "version"), RECORDINGS)
def test_the_model_agrees_with_the_recording(scenario, version, host):
    recording = scenario["recorded"][version]
    lineup, traces = modelled(scenario, version, host=host)
    seen = {
        "starts": lineup.starts,
        "chain": chain_of(lineup),
        "outcomes": [trace.outcome for trace in traces],
    }
    assert {key: seen[key] for key in recording} == recording
