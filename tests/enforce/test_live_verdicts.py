"""The recorded conflicts, on the real engine with the seat deployed. The person says yes to any prompt."""

import pytest

from chain.live.scenario import lay_out
from tests.support.enforcing import notices, reports
from tests.support.scenarios import bash, each_recorded, named, touch

pytestmark = pytest.mark.live

#: No rule, hook or guard that can run objects to these.
UNOPPOSED = ("-vs-default-prompt", "hook-exits-1", "classic-guard/managed")
#: The engine shows these guards too late, so only a rehearsal hears them.
SEEN_LATE = ("call-thrower", "call-wrong-shape", "catch-passes", "late-guard")
PASSED_BY_A_REWRITE = ("rewriter-below-call-guard", "rewriter-vs-org-call-guard-in-prepend")


def opposed(scenario):
    return not any(part in scenario["name"] for part in UNOPPOSED)


def needs_rehearsal(scenario):
    return scenario["name"].split("/")[1] in (*SEEN_LATE, *PASSED_BY_A_REWRITE)


@pytest.mark.parametrize("scenario", each_recorded("verdict/"))
def test_no_objection_is_lost_and_check_predicts_the_outcome(enforce, scenario):
    seen = enforce({**scenario, "person": "yes"}, *(["--strict"] if needs_rehearsal(scenario) else []))
    (call,), (report,) = seen.calls, reports(scenario, enforce.root)
    assert call.outcome == report.enforced
    assert call.prompts <= 1
    if report.verdict.decision == "deny":
        assert (call.outcome, call.effect) == ("stops", False)
    if opposed(scenario):
        assert not call.effect or (call.prompts and call.ran)


@pytest.mark.parametrize("name", ["shortcut-above-check-guard/personal", "runner-above-call-guard/managed"])
def test_a_no_stops_the_call_and_the_prompt_says_why(enforce, name):
    seen = enforce(named(f"verdict/{name}".replace("guard/personal", "guard-allow-rule/unguarded")))
    (prompt,) = (m["request"] for m in seen.run.messages if m["type"] == "control_request")
    assert (seen.outcomes, seen.calls[0].effect) in ((["asks"], False), (["stops"], False))
    assert "lastword: " in prompt["decision_reason"]


@pytest.mark.parametrize("name", SEEN_LATE)
def test_by_default_a_guard_is_missed_once_and_the_person_is_told(enforce, tmp_path, name):
    scenario = {**named(f"verdict/{name}/personal"), "calls": [touch("marker-1"), touch("marker-2")]}
    seen = enforce(scenario)
    assert [call.effect for call in seen.calls] == [True, False]
    (notice,) = notices(seen)
    assert "ran before this could be seen" in notice and "rehearsed" in notice
    assert [record["verdict"] for record in enforce.log()] == ["deny", "deny"]

    lay_out(scenario, undeployed := tmp_path / "undeployed")
    first, second = reports(scenario, undeployed)
    assert (first.enforced, second.enforced, second.gap) == ("runs", "stops", None)
    assert "--strict" in first.gap


def test_a_rehearsal_runs_the_tool_once_and_prompts_once(enforce):
    scenario = named("verdict/overrider-above-call-guard/managed")
    calls = [bash("echo once >> count; cat count")]
    seen = enforce({**scenario, "user": {}, "calls": calls, "person": "yes"}, "--strict")
    assert (seen.texts, seen.calls[0].prompts) == (["once"], 1)
