"""The model of rules and modes against the real engine. `LASTWORD_EXAMPLES` lengthens the generated runs."""

import os

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from chain.live.sandbox import observe, version_of
from chain.run.session import Session
from chain.versions import NEWEST
from tests.permissions import generated
from tests.permissions.cases import CASES
from tests.permissions.sessions import SESSIONS
from tests.support.permissions import TREE, as_call, machine_of, permissions_of, real_verdicts

pytestmark = pytest.mark.live
seeded = settings(max_examples=int(os.environ.get("LASTWORD_EXAMPLES", 12)), phases=[Phase.generate])


@pytest.fixture(scope="module")
def version(claude):
    return version_of(claude)


@pytest.mark.parametrize("name", CASES)
def test_the_binary_gives_the_verdicts_on_record(name, claude, version):
    if version != NEWEST:
        pytest.skip(f"the cases describe {NEWEST}")
    calls = [call for call, _ in CASES[name].expected]
    seen = real_verdicts(CASES[name].scenario, calls, claude)
    assert list(zip(calls, seen, strict=True)) == CASES[name].expected


@pytest.mark.parametrize("name", SESSIONS)
def test_the_binary_gives_the_outcomes_on_record(name, claude):
    scenario, outcomes = SESSIONS[name]
    assert observe(scenario, claude).outcomes == outcomes


@seeded
@given(generated.scenarios, st.randoms(use_true_random=True))
def test_generated_calls_get_the_same_verdict(claude, version, tmp_path_factory, scenario, random):
    permissions = permissions_of(scenario, tmp_path_factory.mktemp("machine"), version)
    calls = [call for call in generated.calls(random, 150) if not permissions.removes(call.tool)]
    seen = real_verdicts(scenario, calls, claude)
    modelled = [permissions.check(call).decision for call in calls]
    assert [each for each in zip(calls, seen, modelled, strict=True) if each[1] != each[2]] == []


@seeded
@given(generated.scenarios, st.randoms(use_true_random=True))
def test_generated_sessions_have_the_same_outcomes(claude, version, tmp_path_factory, scenario, random):
    calls = list(map(as_call, random.sample(generated.HARMLESS, 20)))
    script = [{"tool": call.tool, "input": call.input} for call in calls]
    seen = observe({"name": "session", **TREE, **scenario, "calls": script}, claude).outcomes
    with Session(machine_of(scenario, tmp_path_factory.mktemp("machine"), version)) as session:
        modelled = [session.run(call).outcome for call in calls]
    differing = [
        each for each in zip(calls, seen, modelled, strict=True) if each[2] not in (each[1], "unknown")
    ]
    assert differing == []
    assert "unknown" not in modelled or scenario["mode"] in ("auto", "plan")
