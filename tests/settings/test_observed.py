"""The model against what real releases did: the recorded orders, and the cases beside them."""

import json

import pytest

from chain.live.scenario import lay_out, machine_for
from chain.permissions.engine import Permissions
from chain.plugins.lineup import line_up
from chain.settings.layers import load_settings
from chain.trace import Call
from tests.settings.cases import CASES
from tests.settings.record import OBSERVED, run, summary, summary_of, write_bytes
from tests.support.scenarios import each_recorded

SEEN = json.loads(OBSERVED.read_text())


def read(scenario, root, version):
    machine = machine_for(scenario, root, version)
    settings = load_settings(machine)
    return machine, settings, line_up(machine, settings)


def outcome(scenario, machine, settings, lineup):
    if any(
        hook.event == "PreToolUse" and hook.handler["command"] == "exit 2"
        for hook in settings.hooks + lineup.hooks
    ):
        return "stops"
    (step,) = scenario["calls"]
    checked = Permissions(machine, settings).check(Call(step["tool"], step["input"]))
    return {"allow": "runs", "ask": "asks", "deny": "stops"}[checked.decision]


@pytest.mark.parametrize("scenario", each_recorded("order/"))
def test_recorded_order(scenario, tmp_path):
    lay_out(scenario, tmp_path)
    for version, recording in scenario["recorded"].items():
        *_, lineup = read(scenario, tmp_path, version)
        chain = [[mod.plugin.id, mod.tier] for mod in lineup.mods]
        assert ({"chain": chain} if lineup.starts else {"starts": False}) == recording, version


@pytest.mark.parametrize("name", CASES)
def test_observed_case(name, tmp_path):
    scenario = CASES[name]
    lay_out(scenario, tmp_path)
    write_bytes(scenario, tmp_path)
    modelled = {}
    for version in SEEN[name]:
        machine, settings, lineup = read(scenario, tmp_path, version)
        chain = [(mod.plugin.id, mod.tier) for mod in lineup.mods]
        modelled[version] = (
            summary(chain, outcome(scenario, machine, settings, lineup)) if lineup.starts else "refuses"
        )
    assert modelled == SEEN[name]


@pytest.mark.live
@pytest.mark.parametrize("name", list(CASES)[::4])
def test_the_binary_still_does_so(name, claude):
    assert summary_of(run(CASES[name], claude)) in SEEN[name].values()
