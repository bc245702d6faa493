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


def test_the_person_is_told_a_commands_output_and_why_a_prompt_was_dropped(host):
    hooks = """on('command.run', () => ({text: 'armed'}));
        on('prompt.submit', ($, e, next) => e.text == 'x' ? {drop: 'no'} : next(e))"""
    with machine_of(scenario_of(REGISTER + hooks, [])) as machine, Session(machine, host=host) as session:
        replies = [session.submit(text) for text in ("/arm", "x", PLAIN_PROMPT)]
    assert replies == [("armed", False), ("no", False), ("", True)]
