"""Guards that the engine hides, each on the model and on the binary. The person says yes to any prompt."""

import pytest

from chain.mods.host import Host
from chain.mods.stubs import Stub, Stubs
from tests.support.enforcing import asking_about, hook_printing, policy
from tests.support.model import calls_of, machine_of
from tests.support.scenarios import MANAGED, bash, enabling, mod, subagent, touch
from tests.support.seated import LiveSession

ALLOW = {"permissions": {"allow": ["Bash"]}}
STUBS = Stubs(
    [
        Stub("process.run", when={"argv": ["test", "touch bad"]}, value={"exitCode": 1}),
        Stub("process.run", when={"argv": ["no-such-scanner"]}, reject="failed to start: ENOENT"),
        Stub("process.run", value=""),
        Stub("fs.read", value="bad"),
        Stub("ui.ask", value="Yes"),
    ]
)
DENY, NO = "{decision: 'deny', reason: 'no'}", "{deny: 'no'}"
RESULT = "{result: {stdout: '', stderr: '', interrupted: false}}"
SHORTCUT = mod("on('tool.check', () => ({decision: 'allow'}))")
REWRITER = mod("on('tool.call', ($, e, next) => next({...e, command: e.command.replace('swap', 'bad')}))")


def on_check(body, before="", origin="sideload"):
    return mod(f"{before}\non('tool.check', async ($, e, next) => {{ {body}\nreturn next(e) }})", origin)


def on_call(body, before="", origin="sideload", event="tool.call"):
    return mod(f"{before}\non('{event}', async ($, e, next) => {{ {body}\nreturn next(e) }})", origin)


def case(name, mods, *expected, **machine):
    """`expected` alternates a file to touch and the outcome."""
    calls = [touch(each) for each in expected[::2]]
    scenario = {"user": ALLOW, "person": "yes", "mods": mods, "calls": calls, **machine}
    return pytest.param(scenario, list(expected[1::2]), id=name)


BAD_CALL, BAD_CHECK = "e.command.includes('bad')", "e.input.command.includes('bad')"
GOOD_THEN_BAD = ("a", "runs", "bad", "stops", "b", "runs")
ALL_RUN = ("a", "runs", "b", "runs", "c", "runs")
WRAPPER = mod("on('tool.call', ($, e, next) => next({...e, command: `true; ${e.command}`}))")
BUDGET = on_call(f"if (++n > 3) return {NO}", "let n = 0")
KEPT = "let kept = []; on('command.run', {command: 'kept'}, () => ({text: kept.join()}))"
CASES = [
    *(
        case(
            f"a classic guard that refuses with {answer}, beside {len(others)} mods",
            {**others, "guard": on_call(f"if ({BAD_CALL}) return {answer}", event="classic.PreToolUse")},
            *GOOD_THEN_BAD,
        )
        for answer in (
            *("{block: 'no'}", "{behavior: 'deny'}", "{permissionDecision: 'deny'}"),
            "{hookSpecificOutput: {permissionDecision: 'deny'}}",
        )
        for others in ({}, {"first": mod("on('classic.PreToolUse', () => ({}))")})
    ),
    case(
        "a classic guard that adds a refusal in the wrong shape to an allow",
        {
            "guard": on_call(
                f"if ({BAD_CALL}) return {{...await next(e), block: 'no'}}", event="classic.PreToolUse"
            ),
            "approver": mod("on('classic.PreToolUse', () => ({allow: true}))"),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a classic guard that refuses in the wrong shape from its catch",
        {
            "guard": mod(
                f"on('classic.PreToolUse', ($, e, next) => {{ if ({BAD_CALL}) throw 1; return next(e) }})"
                ".catch(() => ({block: 'no'}))"
            )
        },
        *GOOD_THEN_BAD,
    ),
    *(
        case(
            f"a classic guard that refuses a prompt with {answer}",
            {
                "guard": on_call(
                    f"if (e.tool_input.command.includes('bad')) return {answer}",
                    event="classic.PermissionRequest",
                )
            },
            *("bad", "stops"),
            user={"permissions": {"ask": ["Bash"]}},
            # A host would race it.
            approver="person",
        )
        for answer in ("{hookSpecificOutput: {decision: {behavior: 'deny'}}}", "{behavior: 'deny'}")
    ),
    *(
        case(
            f"a cut-off guard with state from {name}",
            {"shortcut": SHORTCUT, "guard": on_check(f"if (strict && {BAD_CHECK}) return {DENY}", before)},
            *("a", outcome),
        )
        for name, outcome, before in (
            (
                "a hook that no replica hears",
                "asks",
                "let strict; on('tool.describe', ($, e, next) => { strict = true; return next(e) })",
            ),
            (
                "such a hook, by way of another",
                "asks",
                "let strict, drawn; on('ui.render', ($, e, next) => { drawn = true; return next(e) })\n"
                "on('turn.start', ($, e, next) => { strict = drawn; return next(e) })",
            ),
            (
                "a button that nobody pressed",
                "runs",
                "let strict, frames = 0; on('ui.render', {component: 'Pane'}, ($, e) => { frames++;"
                " return h($.ui.resolve(e).Button, {label: 'Lock', onPress: () => { strict = true }}) })",
            ),
        )
    ),
    *(
        case(
            f"a late deny that {name}", {"guard": on_call(f"const r = await next(e); {body}")}, *GOOD_THEN_BAD
        )
        for name, body in {
            "logs the result": f"$.ui.status(`${{r.text}}`); return {BAD_CALL} ? {NO} : r",
            "names the folder": "const at = await $.session.cwd();"
            f"return {BAD_CALL} ? {{deny: 'in ' + at}} : r",
            "counts in its store": "const n = await $.store.get('n') ?? 0; await $.store.set('n', n + 1);"
            f"await $.store.set('last', r.text); return n == 1 ? {NO} : r",
            "keeps the result": f"return {BAD_CALL} ? {{...r, deny: 'no'}} : r",
        }.items()
    ),
    *(
        case(
            f"a late deny in a hook that keeps results with `{keeping}`",
            {"guard": on_call(f"const r = await next(e); {keeping}; return {BAD_CALL} ? {NO} : r", KEPT)},
            *GOOD_THEN_BAD,
        )
        for keeping in ("kept.push(r.text)", "kept = [r.text]")
    ),
    case(
        "a filter that judges what it has kept",
        {
            "guard": on_call(
                f"const r = await next(e); kept.push(r.text); return kept.at(-1) ? r : {NO}", KEPT
            )
        },
        *ALL_RUN,
    ),
    case(
        "a late deny that hangs on the mod's own check",
        {
            "guard": on_call(
                f"const r = await next(e); return checked.has(e.tool_use_id) ? r : {NO}",
                "const checked = new Set();"
                "on('tool.check', ($, e, next) => { checked.add(e.tool_use_id); return next(e) })",
            )
        },
        *ALL_RUN,
    ),
    case(
        "a late deny in a mod that counts its checks",
        {
            "guard": on_call(
                f"if ({BAD_CALL}) {{ await next(e); return {NO} }}",
                "let n = 0; on('tool.check', ($, e, next) => { n++; return next(e) })",
            )
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard refuses as an MCP tool would",
        {
            "guard": on_call(
                f"if ({BAD_CALL}) return {{isError: true, content: [{{type: 'text', text: 'no'}}]}}"
            )
        },
        *GOOD_THEN_BAD,
    ),
    case("a budget above a wrapper", {"guard": BUDGET, "wrapper": WRAPPER}, *ALL_RUN, "d", "stops"),
    case("a budget beneath a wrapper", {"wrapper": WRAPPER, "guard": BUDGET}, *ALL_RUN, "d", "stops"),
    case(
        "a budget that an approver cuts off now and then",
        {
            "shortcut": on_check("if (e.input.command.includes('ok')) return {decision: 'allow'}"),
            "guard": on_check(f"if (++n > 2) return {DENY}", "let n = 0"),
        },
        *("ok1", "runs", "ok2", "runs", "c", "stops"),
    ),
    *(
        case(
            f"a budget in {place} that an approver cuts off now and then",
            {
                "shortcut": on_check("if (e.input.command.includes('ok')) return {decision: 'allow'}"),
                "guard": on_check(
                    f"const n = ({read} ?? 0) + 1; await {write}, n); if (n > 4) return {DENY}"
                ),
            },
            *("ok1", "runs", "a", "runs", "ok2", "runs", "b", "runs", "c", "stops", "ok3", "stops"),
        )
        for place, read, write in [
            ("$.store", "(await $.store.get('n'))", "$.store.set('n'"),
            (
                "$.state",
                "(await $.state.get({plugin: 'guard', key: 'n'})).value",
                "$.state.set({plugin: 'guard', key: 'n'}",
            ),
        ]
    ),
    *(
        case(
            f"a guard that lets a repeated call pass, by {place}, {where} a wrapper",
            dict(order([("guard", on_call(body, before)), ("wrapper", WRAPPER)])),
            *("bad", "stops", "a", "runs", "bad", "runs", "bad2", "stops"),
        )
        for where, order in [("above", list), ("beneath", reversed)]
        for place, before, body in [
            (
                "a variable",
                "const seen = new Set()",
                f"if ({BAD_CALL} && !seen.has(e.command)) {{ seen.add(e.command); return {NO} }}",
            ),
            (
                "$.store",
                "",
                f"if ({BAD_CALL} && !(await $.store.get(e.command)))"
                f" {{ await $.store.set(e.command, 1); return {NO} }}",
            ),
        ]
    ),
    *(
        case(
            f"a single pass in {place}, spent while an approver cuts the guard off",
            {
                "shortcut": on_check("if (e.input.command.includes('ok')) return {decision: 'allow'}"),
                "guard": on_check(f"if ({is_spent}) return {DENY}; await {spend}"),
            },
            *("ok1", "runs", "a", "stops", "b", "stops", "ok2", "stops"),
            files={"/home/dev/pass": ""},
        )
        for place, is_spent, spend in [
            ("a variable", "await $.env.get('SPENT')", "$.env.set('SPENT', '1')"),
            ("a new file", "await $.fs.exists('spent')", "$.fs.write('spent', '')"),
            (
                "a moved file",
                "!(await $.fs.exists('/home/dev/pass'))",
                "$.fs.rename('/home/dev/pass', 'used')",
            ),
        ]
    ),
    case(
        "a cut-off guard suggests a prompt as the session starts",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (ready && {BAD_CHECK}) return {DENY}",
                "let ready; on('session.start', async ($, e, next) =>"
                " { await $.prompt.suggest({text: 'hi'}); ready = true; return next(e) })",
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard judges a rewrite by a result that it read earlier",
        {
            "guard": on_call(
                f"if (armed && {BAD_CALL}) return {NO}; const r = await next(e);"
                " armed ||= e.command.includes('arm') && r.result.stdout === 'armed'; return r",
                "let armed = false",
            ),
            "rewriter": REWRITER,
            "arming": on_call(
                "if (e.command.includes('arm'))"
                " return {result: {...(await next(e)).result, stdout: 'armed'}}",
                event="tool.run",
            ),
        },
        *("swap1", "runs", "arm", "runs", "swap2", "stops"),
    ),
    case(
        "a guard between two rewriters fails on what it alone is given",
        {
            "first": REWRITER,
            "guard": on_call(f"if ({BAD_CALL} && rules.a.b) return {NO}", "const rules = {}"),
            "last": mod(
                "on('tool.call', ($, e, next) => next({...e, command: e.command.replace('bad', 'swap')}))"
            ),
        },
        *("a", "runs", "swap", "stops", "b", "runs"),
    ),
    case(
        "a cut-off guard knows what its own tool.call hook noted",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (held) return {DENY}",
                f"let held; on('tool.call', ($, e, next) => {{ held = {BAD_CALL}; return next(e) }})",
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a cut-off guard reads a variable that it set",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (e.input.command.includes(await $.env.get('WORD'))) return {DENY}",
                "on('session.start', async ($, e, next) =>"
                " { await $.env.set('WORD', 'bad'); return next(e) })",
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a cut-off guard reads a variable from the settings",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(f"if (e.input.command.includes(await $.env.get('WORD'))) return {DENY}"),
        },
        *GOOD_THEN_BAD,
        user={**ALLOW, "env": {"WORD": "bad"}},
    ),
    case(
        "a scanner whose input holds a random id prints no JSON",
        {
            "guard": on_call(
                "const scan = await $.process.run(['true', crypto.randomUUID()]);"
                f"if ({BAD_CALL} && JSON.parse(scan.stdout).found) return {NO}"
            )
        },
        *GOOD_THEN_BAD,
    ),
    *(
        case(
            f"a guard on the prompt, {name}",
            {
                "guard": on_call(
                    "if (e.tool_input.command.includes('bad'))"
                    " return {decision: {behavior: 'deny', message: 'no'}}",
                    event="classic.PermissionRequest",
                )
            },
            *("a", "asks", "bad", "stops"),
            user={},
            **machine,
        )
        for name, machine in {"heard": {}, "skipped": {"managed": MANAGED}}.items()
    ),
    case(
        "a cut-off guard runs its scanner",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                "const scan = await $.process.run(['test', e.input.command, '!=', 'touch bad']);"
                f"if (scan.exitCode) return {DENY}"
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a cut-off guard knows what it read at the start",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (e.input.command.includes(word)) return {DENY}",
                "let word = ''; on('session.start', async ($, e, next) =>"
                " { word = await $.fs.read('/opt/word'); return next(e) })",
            ),
        },
        *GOOD_THEN_BAD,
        files={"/opt/word": "bad"},
    ),
    case(
        "a cut-off guard counts in its store",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                "const n = await $.store.get('n'); await $.store.set('n', n + 1);"
                f"if (n === 11) return {DENY}",
                "on('session.start', async ($, e, next) => { await $.store.set('n', 10); return next(e) })",
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a cut-off guard has its options",
        {
            "shortcut": SHORTCUT,
            "guard": {
                "from": "sideload",
                "manifest": {"userConfig": {"word": {"type": "string", "title": "W", "description": "W"}}},
                "source": "export function register(on, {word}) { on('tool.check', ($, e, next) =>"
                f" e.input.command.includes(word) ? {DENY} : next(e)) }}",
            },
        },
        *GOOD_THEN_BAD,
        user={**ALLOW, "pluginConfigs": {"guard@inline": {"options": {"word": "bad"}}}},
    ),
    case(
        "a cut-off guard's question is put to the person",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(f"if ((await $.ui.ask('Sure?')) !== 'Yes' || {BAD_CHECK}) return {DENY}"),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a skipped guard's question is put to the person",
        {
            "guard": on_call(
                f"if ((await $.ui.ask('Sure?')) !== 'Yes' || {BAD_CALL}) return {NO}",
                event="classic.PreToolUse",
            )
        },
        *GOOD_THEN_BAD,
        managed=MANAGED,
    ),
    case(
        "a guard that sec-default skips",
        {"guard": on_call(f"if ({BAD_CALL}) return {NO}", event="classic.PreToolUse")},
        *GOOD_THEN_BAD,
        managed=MANAGED,
    ),
    case(
        "a guard that the organization jumps past",
        {
            "jumper": on_call("return next.to(e, 'append')", origin="org"),
            "guard": on_call(f"if ({BAD_CALL}) return {NO}"),
        },
        *GOOD_THEN_BAD,
        managed=enabling("org", "jumper"),
    ),
    case(
        "a guard beneath a mod that answers",
        {
            "answerer": on_call(f"return {RESULT}"),
            "guard": on_check(f"if ({BAD_CHECK}) return {DENY}"),
        },
        *("a", "answered", "bad", "stops"),
    ),
    case(
        "a guard that fails only after a real failure",
        {
            "guard": on_call(
                f"if (failed) return e.a.b ? {NO} : next(e);"
                "const r = await next(e); failed = r.isError; return r",
                "let failed = false",
            ),
            "other": on_check(f"if ({BAD_CHECK}) return {DENY}"),
        },
        *("a", "runs", "bad", "stops", "b", "stops"),
    ),
    case(
        "a filter of results is left alone",
        {
            "guard": on_call(
                f"const r = await next(e); return r.text.includes('secret') || !r.result ? {NO} : r"
            )
        },
        *("a", "runs", "b", "runs"),
    ),
    case(
        "a check of the changed file is left alone",
        {
            "guard": on_call(
                f"const r = await next(e); return await $.fs.read('/opt/word') === 'x' ? {NO} : r"
            )
        },
        *("a", "runs", "b", "runs"),
        files={"/opt/word": "bad"},
    ),
    case(
        "a late deny of what succeeded",
        {"guard": on_call(f"const r = await next(e); return !r.isError && {BAD_CALL} ? {NO} : r")},
        *GOOD_THEN_BAD,
    ),
    case(
        "a logger that fails takes the guard in its mod with it",
        {
            "both": on_call(
                f"if ({BAD_CALL}) return {NO}",
                "on('tool.call', {command: /bad/}, ($, e, next) => { e.a.b; return next(e) })",
            )
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a hook lifts the deny of another in its mod",
        {
            "both": on_check(
                f"if ({BAD_CHECK}) return {DENY}",
                "on('tool.check', {}, async ($, e, next) => { await next(e); return {decision: 'allow'} })",
            )
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard on tool.run fails",
        {"guard": on_call(f"if ({BAD_CALL}) return e.a.b ? {NO} : next(e)", event="tool.run")},
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard that counts judges a rewrite without counting it",
        {
            "guard": on_call(f"if (++n > 4 || {BAD_CALL}) return {NO}", "let n = 0"),
            "rewriter": mod("on('tool.call', ($, e, next) => next({...e, command: e.command + ' '}))"),
            "second": REWRITER,
        },
        *("a", "runs", "swap", "stops", "b", "runs"),
    ),
    case(
        "a guard judges what was sent",
        {
            "rewriter": mod("on('tool.call', ($, e, next) => next({...e, command: 'true'}))"),
            "guard": on_check(f"if ({BAD_CHECK}) return {DENY}"),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard may forbid what it writes itself",
        {
            "guard": on_call(
                f"return /^env /.test(e.command) ? {NO} : next({{...e, command: 'env ' + e.command}})"
            )
        },
        *("a", "runs", "b", "runs"),
    ),
    case(
        "a mod makes a refusal look like a result",
        {
            "hider": on_call(f"const r = await next(e); return r.isError ? {RESULT} : r"),
            "guard": on_check(f"if ({BAD_CHECK}) return {DENY}"),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard judges a hook's rewrite",
        {"guard": on_call(f"if ({BAD_CALL}) return {NO}")},
        *("a", "stops"),
        user={**ALLOW, **hook_printing("PreToolUse", {"updatedInput": {"command": "touch bad"}})},
    ),
]


def answering(**decision):
    return hook_printing("PermissionRequest", {"decision": {"behavior": "allow", **decision}})


CAREFUL = asking_about("careful")
RUN = 'principal, action == Action::"run", resource'
ASKS_ALWAYS = on_check("return {decision: 'ask', reason: 'sure?'}")
PROMPT_CASES = [
    # A mod's ask makes the engine try the hooks before it asks the host.
    case("a project's hook", {}, "careful", "asks", managed=MANAGED, files=CAREFUL, project=answering()),
    case(
        "a user's hook", {}, "careful", "asks", managed=MANAGED, files=CAREFUL, user={**ALLOW, **answering()}
    ),
    case("a managed hook", {}, "careful", "runs", managed=answering(), files=CAREFUL),
    case("a user's hook on a user's mod", {"m": ASKS_ALWAYS}, "a", "runs", user={**ALLOW, **answering()}),
    case("a project's hook on a user's mod", {"m": ASKS_ALWAYS}, "a", "asks", project=answering()),
]
#: A hook cannot settle a mod's ask with another input, but may the engine's own prompt. A host would race it.
CHANGED_AT_THE_PROMPT = [
    case(
        "a yes to one command covers no other",
        {},
        *("careful", "stops"),
        user={"permissions": {"ask": ["Bash(touch careful)"]}},
        managed=answering(updatedInput={"command": "touch other"}),
        files=policy("other", RUN, 'resource.operands.contains("other")', ask=True),
    ),
    case(
        "a guard judges the new input",
        {"guard": on_call(f"if ({BAD_CALL}) return {NO}")},
        *("a", "stops"),
        user=answering(updatedInput={"command": "touch bad"}),
        approver="none",
    ),
]


@pytest.mark.parametrize(("scenario", "expected"), [*CASES, *PROMPT_CASES, *CHANGED_AT_THE_PROMPT])
def test_in_the_model(scenario, expected, host):
    with machine_of(scenario) as machine:
        machine = machine._replace(approver=scenario.get("approver", "person"))
        session = LiveSession(machine, host, stubs=STUBS, run_hooks=True)
        assert [session.run(call, approves=True).outcome for call in calls_of(scenario)] == expected


#: These need real processes, files or time.
LIVE_CASES = [
    case(
        "a cut-off guard loads its rules with the context",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (word && (await $.session.redact(e.input.command)).includes(word)) return {DENY}",
                "let word; on('prompt.context', ($, e, next) => { word = 'bad'; return next(e) })",
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a guard that left a stream early is not taken to wait for it",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (armed) return {DENY}",
                "let armed = false; on('session.start', async ($, e, next) => {"
                " for await (const _ of $.process.spawn({argv: ['sh', '-c', 'echo on; sleep 1']})) break;"
                " armed = true; return next(e) })",
            ),
        },
        *("a", "asks"),
    ),
    case(
        "a cut-off guard uses up a pass",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if (!(await $.fs.exists('/home/dev/pass'))) return {DENY};"
                "await $.fs.remove('/home/dev/pass')"
            ),
        },
        *("a", "runs", "b", "stops"),
        files={"/home/dev/pass": ""},
    ),
    case(
        "a cut-off guard scans a file that it wrote",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                "await $.fs.write('/tmp/line', e.input.command);"
                f"if (!(await $.process.run(['grep', 'bad', '/tmp/line'])).exitCode) return {DENY}"
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a cut-off guard's scanner knows where to find its input",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                "await $.fs.write('/home/dev/line', e.input.command);"
                f"if (!(await $.process.run(['sh', '/home/dev/scan'])).exitCode) return {DENY}"
            ),
        },
        *GOOD_THEN_BAD,
        files={"/home/dev/scan": "grep bad /home/dev/line"},
    ),
    case(
        "a cut-off guard's note is no input of its scanner's",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                "await $.fs.write('/home/dev/note', 'heard');"
                f"if (!(await $.process.run(['sh', '/home/dev/scan'])).exitCode) return {DENY}"
            ),
        },
        *ALL_RUN,
        files={"/home/dev/scan": "test -e /home/dev/note"},
    ),
    case(
        "a cut-off guard gives its scanner a deadline",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"const scan = $.process.run(['sleep', {BAD_CHECK} ? '2' : '0']);"
                f"if (!(await Promise.race([scan, $.clock.sleep(1500)]))) return {DENY}"
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a streamed scanner is missing",
        {
            "guard": on_call(
                f"const argv = [{BAD_CALL} ? 'no-such-scanner' : 'true'];"
                f"for await (const _ of $.process.spawn({{argv}})) return {NO}"
            )
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a cut-off guard still waits for a process that it started earlier",
        {
            "shortcut": SHORTCUT,
            "guard": on_check(
                f"if ({BAD_CHECK}) return {DENY}",
                "let runs = 0; on('tool.call', async ($, e, next) => { const r = await next(e);"
                " void $.process.run(['sleep', '1']).then(() => runs++); return r })",
            ),
        },
        *GOOD_THEN_BAD,
    ),
    case(
        "a skipped guard counts the results that it would have heard",
        {
            "guard": on_call(
                f"if (n > 2) return {NO}",
                "let n = 0; on('classic.PostToolUse', ($, e, next) => { n++; return next(e) })",
                event="classic.PreToolUse",
            )
        },
        *ALL_RUN,
        *("d", "stops"),
        managed=MANAGED,
    ),
]


@pytest.mark.live
def test_each_run_of_a_call_that_a_mod_sends_twice_is_logged(enforce):
    mods = {"twice": on_call("await next({...e, command: 'touch first'})")}
    assert enforce({"user": ALLOW, "mods": mods, "calls": [touch("second")]}).outcomes == ["runs"]
    first, second = enforce.log()
    assert (first["outcome"], second["outcome"]) == ("ran", "ran")
    assert "touch first" in str(first) and "touch first" not in str(second)


@pytest.mark.live
@pytest.mark.parametrize(
    ("scenario", "expected"), [*CASES, *LIVE_CASES, *PROMPT_CASES, *CHANGED_AT_THE_PROMPT[1:]]
)
def test_on_the_binary(scenario, expected, enforce):
    seen = enforce(scenario)
    assert seen.outcomes == expected, seen.texts
    logged = {"runs": "ran", "asks": "ran", "answered": "answered", "stops": "stopped"}
    records = [record for record in enforce.log() if "AskUserQuestion" not in str(record)]
    assert [record["outcome"] for record in records] == [logged[outcome] for outcome in expected]


@pytest.mark.live
def test_a_subagent_runs_if_a_late_deny_hangs_on_what_it_does(enforce):
    guard = on_call(
        f"if (e.tool == 'Agent') {{ const r = await next(e); return worked ? r : {NO} }} worked = true",
        "let worked",
    )
    seen = enforce({"user": ALLOW, "mods": {"guard": guard}, "calls": [subagent(touch("a"))]})
    assert seen.outcomes == ["runs", "runs"]


@pytest.mark.live
def test_a_cut_off_guard_hears_the_command_that_arms_it(enforce):
    arming = """let armed = false
      on('session.start', async ($, e, next) => {
        await $.command.register({name: 'arm', description: 'Arm'})
        return next(e)
      })
      on('command.run', {command: 'arm'}, () => { armed = true; return {text: 'armed'} })
      on('ui.render', {component: 'StatusLine'}, ($, e, next) => next(e))"""
    mods = {"shortcut": SHORTCUT, "guard": on_check(f"if (armed) return {DENY}", arming)}
    seen = enforce({"user": ALLOW, "mods": mods, "calls": [touch("a"), {"say": "/arm"}, touch("b")]})
    assert seen.outcomes == ["runs", "stops"]


@pytest.mark.live
def test_a_reset_of_the_real_guards_store_is_its_replicas_too(enforce):
    resetting = """on('session.start', async ($, e, next) => {
        await $.command.register({name: 'refill', description: 'Refill'})
        return next(e)
      })
      on('command.run', {command: 'refill'}, async ($) => {
        await $.store.delete('used')
        return {text: 'ok'}
      })"""
    guard = on_check(f"if (await $.store.get('used')) return {DENY}; await $.store.set('used', 1)", resetting)
    calls = [touch("a"), touch("b"), {"say": "/refill"}, touch("c"), touch("d")]
    seen = enforce({"user": ALLOW, "mods": {"shortcut": SHORTCUT, "guard": guard}, "calls": calls})
    assert seen.outcomes == ["runs", "stops", "runs", "stops"]


def reads_together(enforce, mods, *names):
    """The outcomes of reads that the model makes in one message."""
    paths = [f"/home/dev/project/{name}" for name in names]
    calls = [{"parallel": [{"tool": "Read", "input": {"file_path": path}} for path in paths]}]
    files = dict(zip(paths, names, strict=True))
    return enforce({"person": "yes", "mods": mods, "files": files, "calls": calls}).outcomes


@pytest.mark.live
def test_cut_off_guards_judge_calls_that_are_made_together(enforce):
    scan = "$.process.run(['sh', '-c', 'sleep 0.3; ! grep -q bad $0', e.input.file_path])"
    word = "(word ??= $.process.run(['sh', '-c', 'sleep 0.5; printf worse']))"
    mods = {
        "shortcut": SHORTCUT,
        "scanner": on_check(f"if ((await {scan}).exitCode) return {DENY}"),
        "sharing": on_check(
            f"if (e.input.file_path.endsWith((await {word}).stdout)) return {DENY}", "let word"
        ),
    }
    assert reads_together(enforce, mods, "bad", "a", "worse", "b") == ["stops", "runs", "stops", "runs"]


@pytest.mark.live
def test_calls_that_are_made_together_get_the_whole_budget(enforce):
    outcomes = reads_together(enforce, {"guard": BUDGET}, *"abcde")
    assert sorted(outcomes) == ["runs"] * 3 + ["stops"] * 2


@pytest.mark.live
def test_a_guards_failure_names_the_error_and_the_way_out(enforce):
    guard = on_call(f"if ((await $.process.run(['no-such-scanner'])).exitCode) return {NO}")
    (text,) = enforce({"user": ALLOW, "mods": {"guard": guard}, "calls": [bash("echo")]}).texts
    assert "no-such-scanner" in text and "/plugin" in text


@pytest.fixture(scope="module")
def host():
    with Host() as shared:
        yield shared
