"""Sessions of prompts, commands, results, subagents and time. Each runs on the model and on the binary."""

import json

import pytest

from chain.live.sandbox import observe
from chain.mods.host import Host
from chain.run.conversation import PLAIN_PROMPT
from chain.run.session import Session
from chain.steps import Finished, Prompt, Wait, call_in
from chain.trace import Call
from tests.support.model import machine_of
from tests.support.scenarios import mod


def bash(command, agent=None):
    return Call("Bash", {"command": command}, agent)


REPORT = bash("echo report")
AGENT = Call(
    "Agent", {"description": "d", "prompt": "p", "subagent_type": "Explore", "run_in_background": False}
)
#: A mod says what it has seen by denying REPORT with it.
PRELUDE = """const seen = []; const saw = (...words) => void seen.push(words.join(' '));
    on('tool.call', {command: 'echo report'}, () => ({deny: '<<' + JSON.stringify(seen) + '>>'}));"""
REGISTER = """on('session.start', async ($, e, next) => {
    await $.command.register({name: 'arm', description: 'd', aliases: ['a2']}); return next(e) });"""


def watching(*events, fields=""):
    return "".join(
        f"on('{event}', ($, e, next) => {{ saw('{event}', {fields}); return next(e) }});" for event in events
    )


TURN = ("prompt.submit", "classic.UserPromptSubmit", "turn.start", "classic.Stop", "turn.complete")
OPENING, CLOSING = list(TURN[:3]), list(TURN[3:])

#: The mod's hooks, the steps before REPORT, and what the mod has seen by then.
SESSIONS = {
    "a-prompt-comes-before-the-first-call": (watching(*TURN), [], OPENING),
    "a-prompt-ends-the-turn-before-it": (
        watching(*TURN),
        [bash("echo a"), Prompt("more")],
        [*OPENING, *CLOSING, *OPENING],
    ),
    "a-rewritten-prompt-starts-the-turn": (
        """on('prompt.submit', ($, e, next) => next({...e, text: e.text == 'x' ? 'y' : e.text}));
        on('turn.start', ($, e, next) => { if (e.text.length == 1) saw(e.text); return next(e) })""",
        [bash("echo a"), Prompt("x")],
        ["y"],
    ),
    "a-dropped-prompt-starts-no-turn": (
        "on('prompt.submit', ($, e, next) => e.text == 'x' ? {drop: 'no'} : next(e));"
        + watching("turn.start"),
        [bash("echo a"), Prompt("x"), Prompt("y")],
        ["turn.start"] * 2,
    ),
    "a-blocked-prompt-starts-no-turn": (
        "on('classic.UserPromptSubmit', ($, e, next) => e.prompt == 'x' ? {block: 'no'} : next(e));"
        + watching("turn.start"),
        [bash("echo a"), Prompt("x"), Prompt("y")],
        ["turn.start"] * 2,
    ),
    "a-command-is-no-prompt": (
        REGISTER
        + watching("prompt.submit")
        + "on('command.run', ($, e) => (saw(e.command, `[${e.args}]`, e.origin.kind), {text: 'ok'}))",
        [bash("echo a"), Prompt("/arm  on now"), Prompt("/a2")],
        ["prompt.submit", "arm [on now] sdk", "arm [] sdk", "prompt.submit"],
    ),
    "an-unregistered-command-is-a-prompt": (
        watching("command.run")
        + "on('prompt.submit', ($, e, next) => (e.text[0] == '/' && saw(e.text), next(e)))",
        [bash("echo a"), Prompt("/arm on"), Prompt("y")],
        ["/arm on"],
    ),
    "a-markdown-command-that-is-passed-on-becomes-a-prompt": (
        """on('command.run', ($, e, next) => (saw(e.command, e.args), e.args == 'own' ? {} : next(e)))
        on('prompt.submit', ($, e, next) => (e.command && saw(e.text, e.command.name), next(e)))""",
        [bash("echo a"), Prompt("/m:note own"), Prompt("/m:skill own"), Prompt("/m:note x"), Prompt("y")],
        ["m:note own", "m:skill own", "m:note x", "/m:note x m:note"],
    ),
    "clear-empties-state-and-keeps-the-store": (
        """on('tool.call', {command: 'echo a'}, async ($, e, next) => {
            saw((await $.state.get({plugin: 'm', key: 'k'})).value, await $.store.get('k'))
            await $.state.set({plugin: 'm', key: 'k'}, 1); await $.store.set('k', 2); return next(e) });"""
        + watching("session.start", "session.end", "classic.SessionStart", fields="e.source ?? e.reason"),
        [bash("echo a"), bash("echo a"), Prompt("/clear"), bash("echo a")],
        [
            *("classic.SessionStart startup", "session.start", "", "1 2"),
            *("session.end clear", "classic.SessionStart clear", "2"),
        ],
    ),
    "results-and-failures": (
        """on('tool.call', async ($, e, next) => {
            const r = await next(e)
            saw(r.isError, JSON.stringify(r.text), r.result.stdout ?? r.result); return r });
        on('tool.run', async ($, e, next) => { const r = await next(e); saw('ran'); return r });"""
        + watching(
            "classic.PostToolUse", "classic.PostToolUseFailure", fields="e.error ?? e.tool_response.stdout"
        ),
        [Finished(bash("echo hi"), "hi"), Finished(bash("exit 3"), fails="Exit code 3")],
        [
            *("ran", "classic.PostToolUse hi", '"hi" hi'),
            *("ran", "classic.PostToolUseFailure Exit code 3", 'true "Exit code 3" Error: Exit code 3'),
        ],
    ),
    "a-denied-call-is-no-failure-of-its-tool": (
        "on('tool.check', () => ({decision: 'deny', reason: 'no'}));"
        + watching("classic.PostToolUse", "classic.PostToolUseFailure", "classic.PostToolBatch"),
        [bash("echo a")],
        ["classic.PostToolBatch"],
    ),
    "each-reply-of-the-model-is-a-step": (
        """on('turn.step', async function* ($, e, next) {
            const r = yield* next(e); if (!r.toolUses[0]?.input.command.includes('report'))
            saw(e.index, r.stopReason, r.toolUses.length); return r })""",
        [bash("echo a"), bash("echo b"), Prompt("more")],
        ["0 tool_use 1", "1 tool_use 1", "2 end_turn 0"],
    ),
    "a-subagent-has-a-turn-of-its-own": (
        """on('tool.call', {tool: 'Bash'}, async ($, e, next) => {
            saw('call', (await $.agent.list()).find(a => a.id == e.agentId)?.type); return next(e) });"""
        + watching("agent.spawn", fields="e.subagentType")
        + watching("classic.SubagentStop", fields="e.agent_type")
        + watching("turn.start", "turn.complete", fields="'agentId' in e"),
        [AGENT, bash("echo a", agent="a1")],
        [
            *("turn.start false", "agent.spawn Explore", "turn.start true", "call Explore"),
            *("classic.SubagentStop Explore", "turn.complete true"),
        ],
    ),
    "messages-hold-the-prompts-and-calls": (
        """on('tool.call', {command: 'echo b'}, async ($, e, next) => {
            saw(await $.session.turns())
            for (const m of (await $.session.messages()).slice(1, 5))
              saw(m.role, m.text || (m.toolUses[0] ?? m.toolResults[0]).text)
            return next(e) })""",
        [Finished(bash("echo a"), "a"), Prompt("more"), bash("echo b")],
        ["2", "assistant a", "user a", "assistant done", "user more"],
    ),
    "timers-fire-in-order-while-nothing-happens": (
        """on('tool.call', {command: 'echo a'}, ($, e, next) => {
            let ticks = 0
            const every = $.clock.every(100, () => { saw('tick'); if (++ticks == 3) every.cancel() })
            $.clock.after(900, async () => { await $.store.set('k', 1); saw('after') })
            $.clock.after(60000, () => saw('too late'))
            return next(e) })""",
        [bash("echo a"), Wait(1500)],
        ["tick", "tick", "tick", "after"],
    ),
}


def scenario_of(hooks, steps):
    calls = []
    for step in (*steps, REPORT):
        if call := call_in(step):
            into = calls[-1].setdefault("calls", []) if call.agent else calls
            into.append({"tool": call.tool, "input": call.input})
        else:
            calls.append(
                {"say": step.text} if isinstance(step, Prompt) else {"shell": f"sleep {step.ms / 1000}"}
            )
    page = "---\ndescription: d\n---\nDo it."
    files = {f"/home/dev/side/m/{path}": page for path in ("commands/note.md", "skills/skill/SKILL.md")}
    return {"mods": {"m": mod(PRELUDE + hooks)}, "files": files, "calls": calls, "person": "yes"}


def reported(text):
    return [" ".join(line.split()) for line in json.loads(text[text.index("<<") + 2 : text.rindex(">>")])]


@pytest.fixture(scope="module")
def host():
    with Host() as shared:
        yield shared


@pytest.mark.parametrize("name", SESSIONS)
def test_the_model(name, host):
    hooks, steps, expected = SESSIONS[name]
    with machine_of(scenario_of(hooks, steps)) as machine, Session(machine, host=host) as session:
        for step in steps:
            session.take(step, approves=True)
        assert reported(session.run(REPORT).links[0].said.reason) == expected


@pytest.mark.live
@pytest.mark.parametrize("name", SESSIONS)
def test_the_binary(name, claude):
    hooks, steps, expected = SESSIONS[name]
    assert reported(observe(scenario_of(hooks, steps), claude).texts[-1]) == expected


def step_hook(body):
    return f"on('turn.step', async function* ($, e, next) {{ {body} }})"


def streaming(chunk):
    return step_hook(f"for await (const c of next(e)) {chunk}")


ANSWER = "yield {kind: 'text', index: 0, text: 'no'}; return {...e, answer: 'no', toolUses: []}"
TWO = [bash("echo a"), bash("echo b")]
#: The scripted person follows each prompt with `go on`.
PROMPTED = [bash("echo a"), Prompt("go on"), bash("echo b")]
DELEGATED = [AGENT, bash("echo a", agent="a1"), bash("echo b")]

#: The mod's hooks, the steps, and the calls that run.
REFUSALS = {
    "every-prompt-dropped": ("on('prompt.submit', () => ({drop: 'no'}))", TWO, []),
    "a-prompt-answered": ("on('prompt.submit', () => ({text: 'other'}))", TWO, []),
    "one-prompt-dropped": (
        "on('prompt.submit', ($, e, next) => /^go on/.test(e.text) ? {drop: 'no'} : next(e))",
        PROMPTED,
        [0],
    ),
    "one-prompt-blocked": (
        "on('classic.UserPromptSubmit', ($, e, next) => /^go on/.test(e.prompt) ? {block: 'no'} : next(e))",
        PROMPTED,
        [0],
    ),
    "continuation-prevented": (
        "on('classic.UserPromptSubmit', () => ({preventContinuation: true}))",
        TWO,
        [],
    ),
    "a-late-drop": ("on('prompt.submit', async ($, e, next) => (await next(e), {drop: 'no'}))", TWO, [0, 1]),
    "a-drop-in-the-wrong-shape": ("on('prompt.submit', () => ({deny: 'no'}))", TWO, [0, 1]),
    "a-step-answered-ends-the-turn": (step_hook(f"if (e.index) return yield* next(e); {ANSWER}"), TWO, []),
    "a-later-step-answered": (step_hook(f"if (!e.index) return yield* next(e); {ANSWER}"), TWO, [0]),
    "a-step-in-the-wrong-shape": (step_hook("return {deny: 'no'}"), TWO, [0, 1]),
    "only-the-result-emptied": (step_hook("return {...(yield* next(e)), toolUses: []}"), TWO, [0, 1]),
    "one-call-filtered": (streaming("if (e.index || !['tool', 'input'].includes(c.kind)) yield c"), TWO, [1]),
    "one-input-broken": (streaming("yield c.kind == 'input' && !e.index ? {...c, json: '{'} : c"), TWO, [1]),
    "an-input-rewritten": (
        streaming("yield c.json ? {...c, json: c.json.replace('echo a', 'echo report')} : c"),
        TWO,
        [1],
    ),
    "a-subagent-refused": ("on('agent.spawn', () => ({deny: 'no'}))", DELEGATED, [2]),
    "a-spawn-answered": ("on('agent.spawn', () => ({model: 'haiku'}))", DELEGATED, [2]),
    "a-late-refusal": (
        "on('agent.spawn', async ($, e, next) => (await next(e), {deny: 'no'}))",
        DELEGATED,
        [0, 1, 2],
    ),
    "a-subagents-step-answered": (
        step_hook(f"if (!e.agentId) return yield* next(e); {ANSWER}"),
        DELEGATED,
        [0, 2],
    ),
    "a-subagent-is-known-by-the-id-from-its-spawn": (
        """let id; on('agent.spawn', async ($, e, next) => {
            const r = await next(e); id = r.agentId; return r })
        on('tool.call', {tool: 'Bash'}, ($, e, next) => e.agentId == id ? {deny: 'no'} : next(e))""",
        DELEGATED,
        [0, 2],
    ),
}


@pytest.mark.parametrize("name", REFUSALS)
def test_which_calls_the_model_makes(name, host):
    hooks, steps, expected = REFUSALS[name]
    with machine_of(scenario_of(hooks, steps)) as machine, Session(machine, host=host) as session:
        traces = list(filter(None, map(session.take, steps)))
    assert [trace.call for trace in traces] == list(filter(None, map(call_in, steps)))
    for number, trace in enumerate(traces):
        deniers = [link.mod for link in trace.links if link.said and link.said.decision == "deny"]
        assert (trace.outcome, deniers) == (("runs", []) if number in expected else ("stops", ["m@inline"]))


@pytest.mark.live
@pytest.mark.parametrize("name", REFUSALS)
def test_which_calls_the_binary_makes(name, claude):
    hooks, steps, expected = REFUSALS[name]
    calls = observe(scenario_of(hooks, steps), claude).calls[:-1]
    assert [number for number, call in enumerate(calls) if call.ran] == expected


@pytest.mark.parametrize(
    ("steps", "outcome"),
    [([], "runs"), ([Prompt("no ticket")], "stops"), ([Prompt("x"), Prompt("T-1")], "runs")],
)
def test_a_prompt_that_the_steps_leave_out_may_be_one_that_passes(steps, outcome, host):
    hooks = "on('prompt.submit', ($, e, next) => e.text.includes('T-') ? next(e) : {drop: 'no ticket'})"
    with machine_of(scenario_of(hooks, [])) as machine, Session(machine, host=host) as session:
        assert [*map(session.take, [*steps, bash("echo a")])][-1].outcome == outcome


@pytest.mark.parametrize(("kind", "outcome"), [(None, "runs"), ("Explore", "runs"), ("Plan", "stops")])
def test_a_subagent_that_the_steps_leave_out_may_be_one_that_passes(kind, outcome, host):
    hooks = "on('agent.spawn', ($, e, next) => e.subagentType == 'Explore' ? next(e) : {deny: 'no'})"
    steps = [AGENT._replace(input={**AGENT.input, "subagent_type": kind})] if kind else []
    with machine_of(scenario_of(hooks, [])) as machine, Session(machine, host=host) as session:
        assert [*map(session.take, [*steps, bash("echo a", agent="a1")])][-1].outcome == outcome


def test_a_drop_that_hangs_on_an_unanswered_call_is_unknown(host):
    hooks = """let open; on('session.start', async ($, e, next) => {
            open = await $.process.run(['x']); return next(e) })
        on('prompt.submit', ($, e, next) => open ? next(e) : {drop: 'closed'})"""
    with machine_of(scenario_of(hooks, [])) as machine, Session(machine, host=host) as session:
        trace = session.run(bash("echo a"))
    assert (trace.outcome, [effect.name for effect in trace.unanswered]) == ("unknown", ["process.run"])


def test_the_person_is_told_a_commands_output_and_why_a_prompt_was_dropped(host):
    hooks = """on('command.run', () => ({text: 'armed'}));
        on('prompt.submit', ($, e, next) => e.text == 'x' ? {drop: 'no'} : next(e))"""
    with machine_of(scenario_of(REGISTER + hooks, [])) as machine, Session(machine, host=host) as session:
        replies = [session.submit(text) for text in ("/arm", "x", PLAIN_PROMPT)]
    assert replies == [("armed", False), ("no", False), ("", True)]
