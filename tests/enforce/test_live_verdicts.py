"""The recorded conflicts, on the real engine with the seat deployed. The person says yes to any prompt."""

import pytest

from chain.live.scenario import lay_out
from tests.support.enforcing import notices, reports
from tests.support.scenarios import bash, each_recorded, named, touch

pytestmark = pytest.mark.live

#: No rule, hook or guard that can run objects to these. A hook that only ever throws is no guard.
UNOPPOSED = (
    *("-vs-default-prompt", "hook-exits-1", "classic-guard/managed"),
    *("catch-passes", "late-check-thrower"),
)
#: The engine shows these guards too late, so only a rehearsal hears them.
SEEN_LATE = ("call-thrower", "call-wrong-shape", "late-guard")
PASSED_BY_A_REWRITE = ("rewriter-below-call-guard", "rewriter-vs-org-call-guard-in-prepend")


def opposed(scenario):
    return not any(part in scenario["name"] for part in UNOPPOSED)


def needs_rehearsal(scenario):
    return scenario["name"].split("/")[1] in (*SEEN_LATE, *PASSED_BY_A_REWRITE)


@pytest.mark.parametrize("scenario", [each for each in each_recorded("verdict/") if opposed(*each.values)])
def test_no_objection_is_lost_and_check_predicts_the_outcome(enforce, scenario):
    seen = enforce({**scenario, "person": "yes"}, *(["--strict"] if needs_rehearsal(scenario) else []))
    (call,), (report,) = seen.calls, reports(scenario, enforce.root)
    assert call.outcome == report.enforced
    assert call.prompts <= 1
    if report.verdict.decision == "deny":
        assert (call.outcome, call.effect) == ("stops", False)
    assert not call.effect or (call.prompts and call.ran)


def test_a_no_stops_the_call_and_the_prompt_names_the_reorder(enforce):
    seen = enforce(named("verdict/shortcut-above-check-guard-allow-rule/managed"))
    (prompt,) = (m["request"] for m in seen.run.messages if m["type"] == "control_request")
    assert (seen.outcomes, seen.calls[0].effect) == (["asks"], False)
    assert "check-guard@inline: its tool.check guard was never heard" in prompt["decision_reason"]
    assert "put it before shortcut@inline" in prompt["decision_reason"]


def test_an_exact_ask_rule_does_not_hide_a_deny_rule(enforce):
    managed, user = {"permissions": {"deny": ["Bash(touch *)"]}}, {"permissions": {"ask": ["Bash(touch a)"]}}
    scenario = {"managed": managed, "user": user, "calls": [touch("a")], "person": "yes"}
    assert enforce(scenario).outcomes == [reports(scenario, enforce.root)[0].enforced] == ["stops"]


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
