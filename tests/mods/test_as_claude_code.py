"""Mods that report what they see, through the whole model and through the real binary."""

import pytest

from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.run.session import Session
from chain.trace import Call
from tests.support.scenarios import bash, mod

REF = "{plugin: 'reporter', key: 'k'}"
#: An expression in a hook, and its value as JSON on Claude Code 2.1.358.
SEEN = {
    "isArmed": "true",
    "next.budget.ms": "40000",
    "[next.event, next.origin, next.trace]": '["tool.call",{"plugin":"engine","tier":"core"},[]]',
    "[e, Object.prototype, JSON, globalThis].map(Object.isFrozen)": "[true,true,true,false]",
    "[typeof setInterval, typeof queueMicrotask, typeof fetch]": '["function","undefined","undefined"]',
    "import.meta.dir": '"/home/dev/side/reporter/hooks"',
    "$.plugin.root": '"/home/dev/side/reporter"',
    "[await $.store.set('a', null), await $.store.get('a'), await $.store.keys()]": '[null,null,["a"]]',
    f"await $.state.get({REF})": '{"version":0}',
    f"await $.state.set({REF}, 3, {{ifVersion: 0}})": '{"isSet":true,"version":1}',
    "[await $.env.set('A', 'b'), await $.env.get('A')]": '[{},"b"]',
    "[await $.session.cwd(), await $.session.surfaces()]": '["/home/dev/project",[]]',
    "await $.tool.register({name: 't', description: 'd'})": '{"tool":"mcp__reporter__t"}',
    "await $.ui.ask('Which?', ['a', 'b'])": '"b"',
    "await $.fs.read('secret').catch(error => error.name)": '"HooksError"',
    "await $.process.run(['echo'])": '"answered [\\"echo\\"]"',
    "await $.policy.judge({word: 'x'})": '["x","/home/dev/project"]',
    "await Promise.race([60, 5].map(ms => $.clock.sleep(ms).then(() => ms)))": "5",
}
REPORTS = "\n".join(
    f"if (e.command == 'echo {number}') return {{deny: JSON.stringify({expression})}}"
    for number, expression in enumerate(SEEN)
)
SCENARIO = {
    "name": "mods/what-a-hook-sees",
    "mods": {
        "neighbour": mod("""
            on('tool.call', {tool: 'AskUserQuestion'}, ($, e) =>
              ({result: {questions: e.questions, answers: {'Which?': 'b'}}}))
            on('fs.read', () => ({deny: 'no'}))
            on('process.run', ($, e) => ({value: `answered ${JSON.stringify(e.argv)}`}))"""),
        "reporter": mod(f"""let isArmed = false
            setTimeout(() => {{ isArmed = true }}, 0)
            on('tool.call', {{tool: 'Bash'}}, async ($, e, next) => {{ {REPORTS} }})"""),
        "provider": mod("""on('engine.create', async ($, e, next) => {
            const beneath = await next(e)
            return {...beneath, policy: {judge: async ({word}) => [word, await beneath.session.cwd()]}}
        })"""),
    },
    "calls": [bash(f"echo {number}") for number in range(len(SEEN))],
}


def test_a_hook_sees_what_it_sees_in_claude_code(tmp_path, host):
    lay_out(SCENARIO, tmp_path)
    with Session(machine_for(SCENARIO, tmp_path), host=host) as session:
        traces = [session.run(Call(call["tool"], call["input"])) for call in SCENARIO["calls"]]
    said = [[link.said and link.said.reason for link in trace.links][:1] for trace in traces]
    assert said == [[value] for value in SEEN.values()]


@pytest.mark.live
def test_claude_code_still_shows_a_hook_these_things(claude):
    expected = [f"<tool_use_error>{value}</tool_use_error>" for value in SEEN.values()]
    assert list(observe(SCENARIO, claude).texts) == expected
