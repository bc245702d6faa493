"""Corners of a call's life. Each outcome is checked on the model, and under `-m live` on the binary."""

import json

import pytest

from chain.live.sandbox import observe
from tests.support.model import modelled
from tests.support.scenarios import MANAGED, bash, enabling, mod

ALLOWED = {"user": {"permissions": {"allow": ["Bash"]}}}
RESULT = "{stdout: 'x', stderr: '', interrupted: false}"
APPROVER = {"mods": {"approver": mod("on('tool.check', () => ({decision: 'allow'}))")}}
NO_HOST = {"approver": "none"}


def moves(event, table, **machine):
    """One mod with a move for each call. `table` maps the hook's body to the outcome."""
    branches = "\n".join(f"if (c.includes('case{n}.')) {{ {body} }}" for n, body in enumerate(table))
    source = (
        f"on('{event}', async ($, e, next) => {{ const c = JSON.stringify(e)\n{branches}\nreturn next(e) }})"
    )
    calls = [bash(f"touch case{n}.txt") for n in range(len(table))]
    return {**machine, "mods": {"subject": mod(source)}, "calls": calls}, list(table.values())


def prints(event="PreToolUse", **output):
    return f"echo '{json.dumps({'hookSpecificOutput': {'hookEventName': event, **output}})}'"


def hooked(table, event="PreToolUse", scope="user", rules=None, handler=None, **machine):
    """One settings hook with a reply for each call. `table` maps its shell line to the outcome."""
    cases = " ".join(f"*case{n}.*) {line};;" for n, line in enumerate(table))
    command = {"type": "command", "command": f'case "$(cat)" in {cases} esac', **(handler or {})}
    layer = {"hooks": {event: [{"matcher": "Bash", "hooks": [command]}]}, "permissions": rules or {}}
    calls = [bash(f"touch case{n}.txt") for n in range(len(table))]
    return {**machine, scope: layer, "calls": calls}, list(table.values())


def one_call(outcome, **machine):
    return {**machine, "calls": [bash("touch marker")]}, [outcome]


ALLOW, ASK, DENY = (prints(permissionDecision=decision) for decision in ("allow", "ask", "deny"))
FAILURES = {"exit 1": "runs", "echo '{nope}'": "runs", "no-such-program": "runs", "sleep 5": "runs"}

THROWS, PASSES, DENIES = "() => { throw new Error('x') }", "($, e, next) => next(e)", "() => ({deny: 'no'})"
TRIES = "($, e, next) => next(e).catch(() => ({deny: 'no'}))"


def nested(*table):
    """One mod with several hooks on each call: the outcome, then each hook and perhaps its `.catch`."""
    lines = [
        f"on('tool.call', {{command: /case{n}/}}, {handler})" + "".join(f".catch({each})" for each in catch)
        for n, (_, *hooks) in enumerate(table)
        for handler, *catch in ([hook] if isinstance(hook, str) else hook for hook in hooks)
    ]
    calls = [bash(f"touch case{n}") for n in range(len(table))]
    return {**ALLOWED, "mods": {"subject": mod("\n".join(lines))}, "calls": calls}, [row[0] for row in table]


CASES = {
    "a mod's hooks fail as one": nested(
        ("runs", THROWS, DENIES),
        ("runs", (THROWS, PASSES), DENIES),
        ("runs", PASSES, THROWS, DENIES),
        ("runs", "async ($, e, next) => { await next(e); throw new Error('x') }", DENIES),
        ("stops", TRIES, THROWS),
        ("stops", (PASSES, DENIES), THROWS),
        ("stops", THROWS, (PASSES, DENIES)),
        ("runs", (THROWS, PASSES), (PASSES, DENIES)),
        ("stops", (PASSES, DENIES), "() => ({decision: 'deny'})"),
    ),
    "answers to tool.call": moves(
        "tool.call",
        {
            "return {deny: ''}": "stops",
            "return {deny: true}": "runs",
            f"return {{deny: 'x', result: {RESULT}}}": "runs",
            "return {}": "runs",
            "return": "runs",
            "return {result: 'text'}": "stops",
            "return {result: {stdout: 'x'}}": "stops",
            f"return {{deny: undefined, result: {RESULT}}}": "answered",
            f"return {{result: {RESULT}, context: ['']}}": "runs",
            "next(e); return {deny: 'at once'}": "stops",
            "await next(e); return {deny: 'late'}": "runs",
            "return next({...e, command: 5})": "stops",
            "return next({...e, extra: 1})": "stops",
            "try { await next({...e, tool: 'Read'}) } catch { return {deny: 'pinned'} }": "stops",
            "return next()": "runs",
        },
        **ALLOWED,
    ),
    "answers to tool.check": moves(
        "tool.check",
        {
            "return {decision: 'deny', extra: 1}": "stops",
            "return {decision: 'deny', reason: 5}": "runs",
            "return {decision: 'deny', reason: null}": "runs",
            "return {decision: 'DENY'}": "runs",
            "return {deny: 'x'}": "runs",
            "return {decision: 'ask'}": "asks",
            "try { await next({...e, input: {}}) } catch { return {decision: 'deny'} }": "stops",
            "await next(e); return {decision: next.trace.at(-1).tier === 'core' ? 'deny' : 'ask'}": "stops",
            "return await $.tool.check({tool: 'Read', input: {file_path: '/etc/hosts'}})": "asks",
        },
        **ALLOWED,
    ),
    "answers to tool.run": moves(
        "tool.run",
        {
            "return {deny: 'no'}": "stops",
            "return {decision: 'deny'}": "runs",
            f"return {{result: {RESULT}}}": "answered",
            "try { await next({...e, command: 'touch other'}) } catch { return {deny: 'pinned'} }": "stops",
        },
        **ALLOWED,
    ),
    "answers to classic.PreToolUse": moves(
        "classic.PreToolUse",
        {
            "return {allow: true}": "runs",
            "return {allow: false}": "asks",
            "return {allow: true, deny: 'x'}": "stops",
            "return {decision: 'deny'}": "asks",
            "return {updatedInput: {command: 'echo harmless'}}": "runs",
            "return next({...e, command: 'echo harmless'})": "runs",
        },
    ),
    "answers to classic.PermissionRequest": moves(
        "classic.PermissionRequest",
        {"return {decision: {behavior: 'allow'}}": "runs", "return {decision: 'allow'}": "stops"},
        **NO_HOST,
    ),
    "a hook's replies": hooked(
        {
            ALLOW: "runs",
            DENY: "stops",
            f"echo banner; {DENY}": "asks",
            f"{DENY}; exit 1": "stops",
            f"{ALLOW}; exit 2": "stops",
            """echo '{"decision": "block"}'""": "stops",
            """echo '{"decision": "approve"}'""": "runs",
            """echo '{"continue": false}'""": "asks",
            prints(updatedInput={"command": "echo harmless"}): "runs",
        }
    ),
    "hooks that fail": hooked(FAILURES, rules={"allow": ["Bash"]}, handler={"timeout": 1}),
    "hooks that fail closed": hooked(
        {**dict.fromkeys(FAILURES, "stops"), "echo fine": "runs"},
        rules={"allow": ["Bash"]},
        handler={"timeout": 1, "onFailure": "block"},
    ),
    "a hook's allow yields to rules": hooked(
        {ALLOW: "asks", DENY: "stops"}, rules={"ask": ["Bash(touch *)"]}
    ),
    "a hook's ask prompts even in dontAsk": hooked(
        {ASK: "asks", ALLOW: "runs", "true": "stops"}, mode="dontAsk"
    ),
    "a managed hook's say": hooked({ALLOW: "runs", ASK: "asks", DENY: "stops"}, scope="managed"),
    "a hook answers the prompt": hooked(
        {
            prints("PermissionRequest", decision={"behavior": "allow"}): "runs",
            prints(
                "PermissionRequest", decision={"behavior": "allow", "updatedInput": {"command": "mkdir x"}}
            ): "stops",
            "exit 2": "stops",
        },
        event="PermissionRequest",
        rules={"deny": ["Bash(mkdir *)"]},
        **NO_HOST,
    ),
    "an approver lifts the default prompt": one_call("runs", managed=MANAGED, **APPROVER, **NO_HOST),
    **{
        f"managed {key} keeps the default prompt": one_call(
            "stops", managed={key: value}, **APPROVER, **NO_HOST
        )
        for key, value in {
            "permissions": {"deny": []},
            "sandbox": {"enabled": False},
            "disableAutoMode": "disable",
            "allowManagedPermissionRulesOnly": False,
        }.items()
    },
    "a user's mod that spells next.to does not load": one_call(
        "asks",
        mods={
            "jumper": mod(
                "on('tool.check', ($, e, next) => e.tool ? {decision: 'allow'} : next.to(e, 'core'))"
            )
        },
    ),
    "a mod learns the mode from the prompt": one_call(
        "asks",
        mods={
            "aware": mod(
                "let mode; on('classic.UserPromptSubmit', ($, e, next) => {"
                " mode = e.permission_mode; return next(e) })\n"
                "on('tool.check', () => ({decision: mode === 'default' ? 'ask' : 'deny'}))"
            )
        },
    ),
    "a mod that hooks a glob twice does not load": one_call(
        "runs",
        mods={"twice": mod("on('tool.*', {tool: 'Bash'}, () => ({deny: 'no'}))\n" * 2)},
        **ALLOWED,
    ),
    "no glob hears tool.run": one_call(
        "runs",
        mods={"wide": mod("on('*', ($, e, next) => next.event === 'tool.run' ? {deny: 'no'} : next(e))")},
        **ALLOWED,
    ),
    "an organization's jump skips a user's guard": one_call(
        "runs",
        mods={
            "org": mod("on('tool.check', ($, e, next) => next.to(e, 'append'))", "org"),
            "guard": mod("on('tool.check', () => ({decision: 'deny'}))"),
        },
        managed=enabling("org", "org"),
        **ALLOWED,
    ),
    **{
        f"tool.judge says {decision}": (
            {
                "mode": "auto",
                "mods": {"judge": mod(f"on('tool.judge', () => ({{decision: '{decision}'}}))")},
                "calls": [bash("git init made")],
            },
            [outcome],
        )
        for decision, outcome in {"allow": "runs", "ask": "asks", "deny": "stops"}.items()
    },
}
each_case = pytest.mark.parametrize(("scenario", "outcomes"), CASES.values(), ids=CASES)


@each_case
def test_on_the_model(scenario, outcomes):
    assert [trace.outcome for trace in modelled(scenario)[1]] == outcomes


@pytest.mark.live
@each_case
def test_on_the_binary(scenario, outcomes, claude):
    assert list(observe({"name": "life", **scenario}, claude).outcomes) == outcomes
