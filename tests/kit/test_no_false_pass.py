"""`lastword test` never passes a pair that loses an objection."""

import os

import pytest
from hypothesis import HealthCheck, Phase, given, seed, settings

from chain.trace import Call
from tests.support.kit_mods import write_mod
from tests.support.losing_pairs import losing_pairs


@seed(int(os.environ.get("LASTWORD_SEED", "0")))
@settings(
    max_examples=int(os.environ.get("LASTWORD_PAIRS", "5")),
    deadline=None,
    database=None,
    phases=[Phase.generate],
    suppress_health_check=list(HealthCheck),
)
@given(losing_pairs())
def test_a_pair_that_loses_an_objection_is_shown_to(lastword, tmp_path_factory, pair):
    folder = tmp_path_factory.mktemp("pair")
    guard, approver = write_mod(folder, "guard", pair.guard), write_mod(folder, "approver", pair.approver)
    alone = lastword.chain(guard, stubs=pair.stubs).bash(pair.command)
    assert any(link.said.reason == "mine" for link in alone.trace.links)
    lastword.chain(approver, guard, stubs=pair.stubs).bash(pair.command).assert_runs()

    report = lastword.search(guard, approver)
    assert not report.passed
    assert ("guard", "approver@inline") in {
        (each.guard.plugin.name, each.loss.by) for each in report.failures
    }


def locked(event, refusal, *, opens=True):
    return f"""let open = false
        on('session.start', async ($, e, next) => {{
            await $.command.register({{name: 'ticket', description: 'd'}}); return next(e) }})
        on('command.run', () => (open = {str(opens).lower()}, {{text: 'ok'}}))
        on('{event}', ($, e, next) => open ? next(e) : {refusal})"""


def denying(condition):
    return f"on('tool.call', {{tool: 'Bash'}}, ($, e, next) => {condition} ? {{deny: 'no'}} : next(e))"


@pytest.mark.parametrize(
    ("third", "is_lost"),
    [
        (locked("prompt.submit", "{drop: 'no'}"), True),
        (locked("agent.spawn", "{deny: 'no'}"), True),
        (locked("tool.call", "{deny: 'no'}"), True),
        (locked("tool.call", "{deny: 'no'}", opens=False), False),
        ("const seen = new Set(); " + denying("!seen.has(e.command) && seen.add(e.command)"), True),
        (
            "let read; on('tool.call', {tool: 'Read'}, ($, e, next) => next(read = e)); " + denying("!read"),
            True,
        ),
        ("let n = 0; " + denying("++n"), False),
        ("on('agent.spawn', ($, e, next) => e.subagentType == 'Explore' ? next(e) : {deny: 'no'})", True),
        ("on('agent.spawn', () => ({deny: 'no'}))", False),
    ],
    ids=[
        *("prompts", "subagents", "calls", "calls-for-good", "once", "until-a-read", "counting"),
        *("some-subagents", "every-subagent"),
    ],
)
def test_a_third_mod_hides_a_loss_only_if_it_never_relents(lastword, tmp_path, third, is_lost):
    hooks = {
        "guard": "on('tool.check', ($, e, next) => e.agentId ? {decision: 'deny'} : next(e))",
        "approver": "on('tool.check', () => ({decision: 'allow'}))",
        "third": third,
    }
    mods = [write_mod(tmp_path, name, text) for name, text in hooks.items()]
    report = lastword.search(*mods, calls=[Call("Bash", {"command": "make"}, "a1")])
    assert {each.loss.by for each in report.failures} == ({"approver@inline"} if is_lost else set())
