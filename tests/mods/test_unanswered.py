"""A `$` call that no stub answers makes unknown only what hangs on it."""

import pytest

from chain.live.scenario import lay_out, machine_for
from chain.machine import Machine
from chain.mods.stubs import stubs_for
from chain.plugins import Placement
from chain.run.session import Session
from chain.trace import Call
from tests.support.hosted import write_mod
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


ASKS = "(await $.process.run(['git'])).stdout"
DENY = "{deny: 'no'}"


def starting(work, event="session.start"):
    return f"on('{event}', async ($, e, next) => {{ {work}; return next(e) }});"


def guarding(condition, first=""):
    return f"on('tool.call', async ($, e, next) => {{ {first}; return {condition} ? {DENY} : next(e) }});"


@pytest.mark.parametrize(
    "body",
    [
        "let branch;" + starting(f"branch = {ASKS}") + guarding("branch == 'main'"),
        "let branch;" + starting(f"branch = {ASKS}", "turn.start") + guarding("branch == 'main'"),
        "let branch;" + starting(f"branch = {ASKS}", "prompt.submit") + guarding("branch == 'main'"),
        "let b;" + starting("$.process.run(['git']).then(r => { b = r.stdout })") + guarding("b"),
        "let b;" + starting(f"$.clock.after(1, async () => {{ b = {ASKS} }})") + guarding("b"),
        "const s = {b: '', n: 0};" + starting(f"s.b = {ASKS}") + guarding("s.b"),
        "const s = {b: ''};" + starting(f"Object.assign(s, {{b: {ASKS}}})") + guarding("s.b"),
        "const s = {b: ''}, t = s;" + starting(f"s.b = {ASKS}") + guarding("t.b"),
        "const s = {b: ''}, t = s;" + starting(f"t.b = {ASKS}") + guarding("s.b"),
        "const s = {}, put = (o, v) => { o.b = v };" + starting(f"put(s, {ASKS})") + guarding("s.b"),
        "const l = [];" + starting(f"l.push({ASKS})") + guarding("l.length"),
        "const l = [{}];" + starting(f"const v = {ASKS}; l.forEach(r => {{ r.v = v }})") + guarding("l[0].v"),
        "const l = [{}];" + starting(f"for (const r of l) r.v = {ASKS}") + guarding("l[0].v"),
        "let b; const isMain = () => b == 'main';" + starting(f"b = {ASKS}") + guarding("isMain()"),
        "let b; const l = []; l.push(() => b);" + starting(f"b = {ASKS}") + guarding("l[0]()"),
        "class S { put(v) { this.v = v } }; const s = new S();"
        + starting(f"s.put({ASKS})")
        + guarding("s.v"),
        "const s = {put(v) { this.v = v }, v: 0};" + starting(f"s.put({ASKS})") + guarding("s.v"),
        "const make = () => { let v; return [x => { v = x }, () => v] }, [put, get] = make();"
        + starting(f"put({ASKS})")
        + guarding("get()"),
        "let a, b;" + starting(f"a = {ASKS}") + starting("b = a + ''", "turn.start") + guarding("b"),
        "let ready, b;"
        + starting("await (ready = $.process.run(['git']))")
        + starting("await ready; b = true", "turn.start")
        + guarding("b"),
        starting(f"globalThis.b = {ASKS}") + guarding("globalThis.b"),
        starting(f"await $.store.set('b', {ASKS})") + guarding("await $.store.get('b')"),
        starting(f"await $.store.set('b' + 1, {ASKS})") + guarding("await $.store.get('b1')"),
        starting(f"await $.state.set({{plugin: 'm', key: 'b'}}, {ASKS})")
        + guarding("(await $.state.get({plugin: 'm', key: 'b'})).value"),
        starting(f"await $.env.set('B', {ASKS})") + guarding("await $.env.get('B')"),
        starting(f"await $.fs.write('b', {ASKS})") + guarding("await $.fs.exists('b')"),
        starting(f"if ({ASKS}) on('tool.call', () => ({DENY}))"),
        "let b;"
        + starting(f"b = {ASKS}", "tool.call")
        + "on('tool.check', ($, e, next) => b ? {decision: 'deny'} : next(e))",
    ],
)
def test_a_guard_that_depends_on_an_earlier_unanswered_call_is_unknown(session, body):
    running = session(m=body)
    trace = [running.run(Call("Bash", {"command": "echo"})) for _ in range(2)][-1]
    assert trace.outcome == "unknown"
    assert stubs_for(trace) == [
        {"call": "process.run", "when": {"argv": ["git"]}, "value": {"exitCode": 0, "stdout": ""}}
    ]


@pytest.mark.parametrize(
    "body",
    [
        starting(f"$.ui.status({ASKS})") + guarding("/rm/.test(e.command)"),
        "let b;" + starting(f"b = {ASKS}") + guarding("/rm/.test(e.command)", "$.ui.status(`on ${b}`)"),
        "let b, n = 0;" + starting(f"b = {ASKS}; n = 0") + guarding("/rm/.test(e.command)", "n++"),
        "let b, cwd;" + starting(f"cwd = e.cwd; b = {ASKS}") + guarding("!cwd"),
        "let b; const RULES = [/rm/];"
        + starting(f"b = {ASKS} + RULES.length")
        + guarding("RULES[0].test(e.command)"),
        "const s = {b: '', on: false};" + starting(f"s.b = {ASKS}") + guarding("s.on"),
        "let b;"
        + starting(f"$.clock.every(1, async () => {{ b = {ASKS} }})")
        + guarding("/rm/.test(e.command)"),
        starting(f"await $.store.set('b', {ASKS})") + guarding("await $.store.get('other')"),
        starting(f"await $.store.set('b', {ASKS})")
        + guarding("e.command != 'echo' && await $.store.get('b')"),
    ],
)
def test_a_guard_that_does_not_depend_on_it_stays_known(session, body):
    running = session(m=body)
    assert [running.run(Call("Bash", {"command": "echo"})).outcome for _ in range(2)] == ["runs"] * 2


def test_a_command_that_was_never_registered_may_have_armed_the_guard(session):
    running = session(
        m="let armed; on('command.run', () => { armed = true; return {} });"
        + starting(f"{ASKS}; await $.command.register({{name: 'arm', description: 'd'}})")
        + guarding("armed")
    )
    before = running.run(Call("Bash", {"command": "echo"}))
    running.submit("/arm")
    assert (before.outcome, running.run(before.call).outcome) == ("runs", "unknown")


def test_state_shared_through_a_helpers_parameter_in_another_file(tmp_path, host):
    files = {
        "register.js": """import { learn } from './learn.js'; import { guard } from './guard.js'
            export function register(on) { const state = {}; learn(on, state); guard(on, state) }""",
        "learn.js": f"export function learn(on, mine) {{ {starting(f'mine.b = {ASKS}')} }}",
        "guard.js": f"export function guard(on, theirs) {{ {guarding('theirs.b')} }}",
    }
    mods = [Placement(write_mod(tmp_path, files), "user")]
    running = Session(Machine.describe(empty=True), mods=mods, host=host)
    assert running.run(Call("Bash", {"command": "echo"})).outcome == "unknown"
