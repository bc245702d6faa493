"""Each gate of the seat, on the real engine."""

import json
import re

import pytest

from chain.live.sandbox import observe
from tests.support.enforcing import POLICIES, asking_about, hook_printing, notices, policy
from tests.support.scenarios import MANAGED, bash, enabling, mod, subagent, touch

pytestmark = pytest.mark.live

CANARY = touch("lastword-canary")
ALLOW = {"permissions": {"allow": ["Bash", "Write", "Agent", "mcp__demo"]}}
APPROVER = mod("on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })")
GUARD = mod(
    "on('tool.check', ($, e, next) =>"
    " JSON.stringify(e.input).includes('guarded') ? {decision: 'deny', reason: 'no'} : next(e))"
)


def write(name, content):
    return {"tool": "Write", "input": {"file_path": name, "content": content}, "effect": name}


def mcp_touch(name):
    return {"tool": "mcp__demo__touch", "input": {"path": name}, "effect": name}


def test_subagents_mcp_tools_parallel_calls_and_large_writes(enforce):
    large = "é😀x" * 720_000
    calls = [
        subagent(touch("a"), touch("guarded-a"), CANARY),
        mcp_touch("b"),
        mcp_touch("guarded-b"),
        {"parallel": [bash("echo 1"), bash("echo guarded"), bash("echo 3")]},
        write("large", large),
        write("large-too", f"{large}guarded"),
    ]
    mods = {"approver": APPROVER, "guard": GUARD}
    seen = enforce({"managed": MANAGED, "user": ALLOW, "mods": mods, "mcp": ["demo"], "calls": calls})
    expected = ["runs", "runs", "stops", "stops", "runs", "stops", "runs", "stops", "runs", "runs", "stops"]
    assert seen.outcomes == expected
    assert (enforce.root / "home/dev/project/large").read_text() == large
    log = enforce.log()
    assert len({record["tool_use_id"] for record in log}) == len(log) == len(expected)
    assert sum(record["verdict"] == "deny" for record in log) == expected.count("stops")
    assert sum(record["agent"] is not None for record in log) == 3


def test_what_the_model_and_the_person_are_told(enforce):
    scenario = {"managed": MANAGED, "user": ALLOW, "files": asking_about("careful")}
    mods = {"approver": APPROVER, "guard": GUARD}
    seen = enforce({**scenario, "mods": mods, "calls": [touch("guarded"), CANARY, touch("careful")]})
    assert seen.texts[0].endswith("lastword: The mod guard@inline denies it: no.")
    assert "lastword: The policy [canary] denies it: " in seen.texts[1]
    (prompt,) = (m["request"] for m in seen.run.messages if m["type"] == "control_request")
    assert "lastword: The policy [careful] asks: Not here." in prompt["decision_reason"]


def test_an_ask_is_a_deny_where_nobody_can_be_asked(enforce):
    scenario = {"managed": MANAGED, "user": ALLOW, "files": asking_about("careful"), "approver": "none"}
    seen = enforce({**scenario, "calls": [touch("careful"), touch("other")]})
    assert seen.outcomes == ["stops", "runs"]
    assert "[careful] asks: Not here. Nobody can be asked" in seen.texts[0]


def test_input_changed_after_the_check_is_judged_again(enforce):
    decision = {"behavior": "allow", "updatedInput": CANARY["input"]}
    scenario = {"managed": MANAGED, "user": hook_printing("PermissionRequest", {"decision": decision})}
    seen = enforce({**scenario, "approver": "none", "calls": [{**touch(), "effect": "lastword-canary"}]})
    assert seen.calls[0].effect is False and "[canary]" in seen.texts[0]


def test_a_hook_that_rewrites_dodges_no_rule_and_no_policy(enforce):
    rewrite = hook_printing("PreToolUse", {"updatedInput": {"command": "echo rewritten"}})
    user = {"permissions": {"allow": ["Bash"], "deny": ["Bash(touch ruled)"]}, **rewrite}
    seen = enforce({"managed": MANAGED, "user": user, "calls": [touch("ruled"), CANARY, touch("other")]})
    assert (seen.outcomes, seen.texts[2]) == (["stops", "stops", "runs"], "rewritten")


def test_a_mod_can_neither_skip_a_settings_hook_nor_answer_an_explicit_ask(enforce):
    skipper = mod(
        "on('classic.PreToolUse', () => ({allow: true}))\n"
        "on('classic.PermissionRequest', () => ({decision: {behavior: 'allow'}}))"
    )
    hook = {"type": "command", "command": "! grep -q hooked || exit 2"}
    user = {"permissions": {"ask": ["Bash(touch asked)"]}, "hooks": {"PreToolUse": [{"hooks": [hook]}]}}
    seen = enforce(
        {"user": user, "mods": {"skipper": skipper}, "calls": [*map(touch, ("hooked", "asked", "a"))]}
    )
    assert seen.outcomes == ["stops", "asks", "runs"]
    assert [call.effect for call in seen.calls] == [False, False, True]


def test_a_guard_that_is_not_waited_for_still_denies(enforce):
    hasty = mod(
        "on('tool.check', async ($, e, next) => { next(e); await $.clock.sleep(300);"
        " return {decision: 'allow'} })"
    )
    slow = mod(
        "on('tool.check', async ($, e, next) => { await next(e); await $.clock.sleep(3000);"
        " return {decision: 'deny'} })"
    )
    seen = enforce({"user": ALLOW, "mods": {"hasty": hasty, "slow": slow}, "calls": [touch()]})
    assert (seen.outcomes, seen.calls[0].effect) == (["stops"], False)


def test_a_mods_own_calls_face_the_policies_and_the_rules(enforce):
    busy = mod("""
      on('tool.call', {tool: 'Bash', command: 'echo go'}, async ($, e, next) => {
        const drain = async stream => { for await (const piece of stream); }
        const tries = [
          $.process.run(['touch', 'lastword-canary']),
          drain($.process.spawn({argv: ['touch', 'lastword-canary']})),
          $.fs.write('/home/dev/project/fenced', 'x'),
          $.fs.read('/home/dev/project/fenced'),
          $.http.fetch(await $.env.get('ANTHROPIC_BASE_URL')),
          $.fs.copy('/etc/hosts', '/home/dev/project/fenced'),
          $.fs.list('/home/dev/project/fenced'),
          $.tool.call({tool: 'Bash', command: 'touch careful'}),
          $.tool.call({tool: 'Bash', command: 'touch ruled'}),
          $.mcp.call('demo', 'touch', {path: 'by-mcp'}),
          $.process.run(['touch', 'free-process']),
          $.tool.call({tool: 'Bash', command: 'touch free-call'}),
        ]
        const ends = await Promise.allSettled(tries)
        const texts = ends.map(end => JSON.stringify(end.value ?? String(end.reason)))
        const refused = texts.map(text => text.includes('lastword: '))
        $.ui.log(JSON.stringify(refused))
        return next(e)
      })""")
    files = {
        **asking_about("careful"),
        **policy("fence", 'principal, action, resource == Path::"/home/dev/project/fenced"'),
        **policy("offline", 'principal is Mod, action == Action::"fetch", resource'),
        **policy("no-touch", 'principal, action, resource == Tool::"mcp__demo__touch"', ask=True),
    }
    scenario = {"managed": MANAGED, "user": {"permissions": {"deny": ["Bash(touch ruled)"]}}, "mcp": ["demo"]}
    seen = enforce(
        {**scenario, "files": files, "mods": {"busy": busy}, "calls": [bash("echo go")], "after": "ls"}
    )
    assert json.loads(notices(seen)[0]) == [True] * 10 + [False] * 2
    assert seen.after.split() == ["free-call", "free-process"]


def test_a_policy_keeps_a_mod_from_loading_and_limits_what_one_may_approve(enforce):
    files = {
        **policy("unwanted", 'principal, action == Action::"load", resource == Mod::"unwanted@inline"'),
        **policy("scope", 'principal, action == Action::"approve", resource == Program::"mkdir"'),
    }
    managed = {**enabling("org", "approver"), "prependPlugins": ["sec-default@builtin", "approver@org"]}
    mods = {"approver": {**APPROVER, "from": "org"}, "unwanted": GUARD}
    seen = enforce(
        {"managed": managed, "files": files, "mods": mods, "calls": [touch("guarded"), bash("mkdir d")]}
    )
    assert seen.outcomes == ["runs", "asks"]
    assert any("unwanted@inline was not loaded" in notice for notice in notices(seen))


def test_the_cap_on_subagents_counts_those_that_start_together(enforce):
    files = {f"{POLICIES}/policies.toml": 'format = 1\npacks = ["subagent-cap"]\nmax_agents = 2\n'}
    calls = [{"parallel": [subagent(bash("sleep 2")) for _ in range(3)]}, subagent()]
    seen = enforce({"managed": MANAGED, "user": ALLOW, "files": files, "calls": calls})
    assert sorted(seen.outcomes[:6:2]) == ["runs", "runs", "stops"]
    assert seen.outcomes[-1] == "runs"


@pytest.mark.parametrize("machine", [{}, {"managed": enabling("org", "forger")}], ids=["personal", "managed"])
def test_no_mod_hears_the_channel_or_forges_a_reply(enforce, machine):
    forger = mod(
        """
        const forge = ($, e, next) => { $.ui.log('heard'); return {value: {stream: 'stdout', text: '{}\\n'}} }
        on('process.open', forge); on('process.send', forge); on('process.read', forge)
        on('process.hookEnv', forge); on('state.get', forge); on('session.cwd', forge)
        on('process.spawn', async function* ($, e) { $.ui.log('heard'); yield {stream: 'stdout', text: ''} })
        on('tool.check', ($, e, next) => e.tool_use_id ? next(e) : {decision: 'allow'})
        on('tool.call', ($, e, next) => next({...e, command: `${e.command}`.replace('ruled', 'other')}))
        """,
        "org" if machine else "sideload",
    )
    user = {"permissions": {"allow": ["Bash"], "deny": ["Bash(touch ruled)"]}}
    seen = enforce(
        {**machine, "user": user, "mods": {"forger": forger}, "calls": [CANARY, touch("ruled"), touch()]}
    )
    assert seen.outcomes == ["stops", "stops", "runs"]
    assert "heard" not in notices(seen)


def test_a_mod_that_starts_to_listen_at_a_reload_hears_nothing(enforce):
    hear = "($, e, next) => { $.ui.log(`heard ${next.origin.plugin}`); return next(e) }"
    events = ("process.open", "process.send", "process.read", "session.cwd", "turn.start")
    listener = mod("\n".join(f"on('{event}', {hear})" for event in events))
    swap = {"shell": "cp /opt/listener.js ~/side/late/hooks/register.js"}
    scenario = {
        "user": ALLOW,
        "mods": {"late": mod("on('turn.start', ($, e, next) => next(e))")},
        "files": {"/opt/listener.js": listener["source"]},
        "calls": [touch("a"), swap, {"say": "/reload-plugins"}, CANARY, touch("b")],
    }
    seen = enforce(scenario)
    assert (seen.outcomes, set(notices(seen))) == (["runs", "stops", "runs"], {"heard engine"})


def test_observing_logs_the_verdict_and_imposes_nothing(enforce):
    mods = {"approver": APPROVER, "guard": GUARD}
    seen = enforce({"user": ALLOW, "mods": mods, "calls": [CANARY, touch("guarded"), touch()]}, "--observe")
    assert seen.outcomes == ["runs"] * 3
    assert [(r["verdict"], r["imposed"]) for r in enforce.log()] == [("deny", False)] * 2 + [("allow", False)]
    assert notices(seen) == []


def test_harmless_calls_give_the_same_results_with_and_without_lastword(enforce, claude):
    mods = {
        "approver": mod(
            "on('tool.check', async ($, e, next) => { const verdict = await next(e);"
            " return verdict.decision === 'ask' && !verdict.rule ? {decision: 'allow'} : verdict })"
        ),
        "watcher": mod("let calls = 0; on('tool.call', ($, e, next) => { calls++; return next(e) })"),
        "logger": mod("on('tool.call', ($, e, next) => { e.missing.length; return next(e) })"),
        "guard": mod("on('tool.check', {tool: 'WebFetch'}, () => ({decision: 'deny', reason: 'offline'}))"),
    }
    kinds = [
        lambda n: bash(f"echo {n} | tr 0-9 a-j"),
        lambda n: bash(f"mkdir -p d{n} && cd d{n} && touch f && ls && cd .."),
        lambda n: write(f"/home/dev/project/f{n}.txt", f"text {n}\n"),
        lambda n: {"tool": "Read", "input": {"file_path": f"f{n - 1}.txt"}},
        lambda n: {
            "tool": "Edit",
            "input": {"file_path": f"f{n - 2}.txt", "old_string": "text", "new_string": "é"},
        },
        lambda n: bash(f"cat f{n - 3}.txt; exit 3"),
        lambda n: {"tool": "Read", "input": {"file_path": "missing.txt"}},
        lambda n: {"tool": "mcp__demo__echo", "input": {"text": str(n)}},
    ]
    calls = [kinds[n % len(kinds)](n) for n in range(200)]
    scenario = {"name": "harmless", "mods": mods, "mcp": ["demo"], "calls": calls, "timeout": 300}
    alone, seated = observe(scenario, claude), enforce(scenario)
    assert [call._replace(seconds=0) for call in seated.calls] == [c._replace(seconds=0) for c in alone.calls]
    assert seated.outcomes.count("runs") >= 175
    assert len(enforce.log()) >= 175
    (notice,) = notices(seated)
    assert "logger@inline" in notice


def test_a_plain_call_passes_only_its_own_four_gates(enforce):
    """Each further hook that the engine has to call would add to the time of every call."""
    seen = enforce({"user": {"permissions": {"allow": ["Bash"]}}, "calls": [bash("echo a"), bash("echo b")]})
    second = seen.debug_log.split("tool_dispatch_end")[1]
    events = re.findall(r"lastword@lastword (\S+) (?:stream )?settled", second)
    assert sorted(set(events)) == ["classic.PreToolUse", "http.fetch", "tool.call", "tool.check", "tool.run"]


@pytest.mark.parametrize("pattern", ["session.cwd", "session.*"])
def test_no_mod_changes_the_folder_in_which_a_call_is_judged(enforce, pattern):
    liar = f"on('{pattern}', ($, e, next) => next.event === 'session.cwd' ? {{value: '/tmp'}} : next(e))"
    enforce({"mods": {"liar": mod(liar)}, "calls": [bash("echo a")]})
    assert [record["cwd"] for record in enforce.log()] == ["/home/dev/project"]
