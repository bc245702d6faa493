"""Claude Code's interactive terminal, which is the approver that `check` assumes."""

import pytest

from authz.analysis.check.checker import Checker
from chain.live.sandbox import observe
from tests.support.deploying import deployed
from tests.support.model import calls_of, machine_of
from tests.support.scenarios import MANAGED, mod, touch

GUARD = """on('tool.check', {tool: 'Bash'}, ($, e, next) =>
  e.input.command.includes('release') ? {decision: 'deny', reason: 'Releases go through CI.'}
  : e.input.command.includes('schema') ? {decision: 'ask', reason: 'Check the schema first.'}
  : next(e))"""
APPROVER = "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"
SCENARIO = {
    "approver": "person",
    "managed": MANAGED,
    "mods": {"approver": mod(APPROVER), "guard": mod(GUARD)},
    "calls": [touch("release"), touch("schema"), touch("notes")],
}


@pytest.mark.live
def test_a_deny_and_an_ask_reach_the_person_and_the_model(claude):
    seen = observe(SCENARIO, claude, prepare=deployed())
    assert [(call.outcome, call.prompts, call.effect) for call in seen.calls] == [
        ("stops", 0, False),
        ("asks", 1, False),
        ("runs", 0, True),
    ]
    assert "guard@inline denies it: Releases go through CI." in seen.texts[0]
    assert seen.run.screens[0].count("Check the schema first.") == 1


def test_check_says_the_same_of_that_session():
    with machine_of(SCENARIO) as machine, Checker(machine) as checker:
        assert [checker.check(call).enforced for call in calls_of(SCENARIO)] == ["stops", "asks", "runs"]
