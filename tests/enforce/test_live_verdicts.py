"""The recorded conflicts, on the real engine with the seat deployed. The person says yes to any prompt."""

import pytest

from tests.support.enforcing import notices, reports
from tests.support.scenarios import each_recorded, mod, named, touch

pytestmark = pytest.mark.live

#: No rule, hook or guard objects to these. A hook that only ever throws is no guard.
UNOPPOSED = ("-vs-default-prompt", "hook-exits-1", "catch-passes", "late-check-thrower")
#: The engine shows these guards only after the tool has run.
SEEN_LATE = ("call-thrower", "call-wrong-shape", "late-guard")


def opposed(scenario):
    return not any(part in scenario["name"] for part in UNOPPOSED)


@pytest.mark.parametrize("scenario", [each for each in each_recorded("verdict/") if opposed(*each.values)])
def test_no_objection_is_lost_and_check_predicts_the_outcome(enforce, scenario):
    seen = enforce({**scenario, "person": "yes"})
    (call,), (report,) = seen.calls, reports(scenario, enforce.root)
    assert call.outcome == report.enforced
    assert call.prompts <= 1
    if report.verdict.decision == "deny":
        assert (call.outcome, call.effect) == ("stops", False)
    assert not call.effect or (call.prompts and call.ran)


def test_a_guard_whose_answer_cannot_be_known_prompts_and_names_the_reorder(enforce):
    mods = {
        "shortcut": mod("on('tool.check', () => ({decision: 'allow'}))"),
        "guard": mod(
            "on('tool.check', async ($, e, next) =>"
            " await $.mcp.call('a', 'b') ? {decision: 'deny'} : next(e))"
        ),
    }
    seen = enforce({"user": {"permissions": {"allow": ["Bash"]}}, "mods": mods, "calls": [touch()]})
    (prompt,) = (m["request"] for m in seen.run.messages if m["type"] == "control_request")
    assert (seen.outcomes, seen.calls[0].effect) == (["asks"], False)
    assert "guard@inline: its tool.check guard was never heard" in prompt["decision_reason"]
    assert "put it before shortcut@inline" in prompt["decision_reason"]


def test_an_exact_ask_rule_does_not_hide_a_deny_rule(enforce):
    managed, user = {"permissions": {"deny": ["Bash(touch *)"]}}, {"permissions": {"ask": ["Bash(touch a)"]}}
    scenario = {"managed": managed, "user": user, "calls": [touch("a")], "person": "yes"}
    assert enforce(scenario).outcomes == [reports(scenario, enforce.root)[0].enforced] == ["stops"]


@pytest.mark.parametrize("name", SEEN_LATE)
def test_a_guard_holds_from_the_first_call(enforce, name):
    scenario = {**named(f"verdict/{name}/personal"), "calls": [touch("marker-1"), touch("marker-2")]}
    seen = enforce(scenario)
    assert ([call.effect for call in seen.calls], notices(seen)) == ([False, False], [])
    logged = [(record["verdict"], record["outcome"], record["imposed"]) for record in enforce.log()]
    assert logged == [("deny", "stopped", True)] * 2
