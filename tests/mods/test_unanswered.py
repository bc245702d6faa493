"""A `$` call that no stub answers makes unknown only what hangs on it."""

import pytest

from chain.live.scenario import lay_out, machine_for
from chain.run.session import Session
from chain.trace import Call
from tests.support.scenarios import mod

ASKER = """on('tool.call', {tool: 'Bash'}, async ($, e, next) =>
    e.command == 'echo risky' && await $.ui.ask('Sure?') != 'Yes' ? {deny: 'no'} : next(e))"""


@pytest.fixture
def session(tmp_path, host):
    def session(**bodies):
        scenario = {"mods": {name: mod(body) for name, body in bodies.items()}}
        lay_out(scenario, tmp_path)
        return Session(machine_for(scenario, tmp_path), host=host)

    return session


def test_a_guard_that_another_mods_question_passes_through_stays_known(session):
    bystander = "on('tool.call', ($, e, next) => e.tool == 'Write' ? {deny: 'no'} : next(e))"
    running = session(bystander=bystander, asker=ASKER)
    asked, plain = (running.run(Call("Bash", {"command": text})) for text in ("echo risky", "echo fine"))
    assert [text.partition(":")[0] for text in asked.unknowns] == ["asker@inline"]
    assert (plain.outcome, plain.unknowns) == ("runs", ())


def test_a_hook_that_queues_behind_an_abandoned_one_is_unknown_and_not_timed_out(session):
    queued = """let turn = Promise.resolve()
        on('tool.check', ($, e, next) => turn = turn.then(async () =>
          (await $.process.run(['check'])).exitCode ? {decision: 'deny'} : next(e)))"""
    running = session(queued=queued)
    traces = [running.run(Call("Bash", {"command": "echo"})) for _ in range(3)]
    assert [trace.outcome for trace in traces] == ["unknown"] * 3


@pytest.mark.parametrize(
    ("body", "word"),
    [
        ("const r = await next(e); return r.text.length > 99 ? {result: 'cut'} : r", "amend"),
        ("return e.command == 'date' ? {result: 'noon'} : next(e)", "answer"),
    ],
)
def test_a_result_given_only_after_next_is_told_from_an_answer(session, body, word):
    [hook] = session(one=f"on('tool.call', async ($, e, next) => {{ {body} }})").hooks["one@inline"]
    assert hook.answers - {"watch"} == {word}
