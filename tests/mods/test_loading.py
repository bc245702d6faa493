import pytest

from chain.mods.hooks import Regex
from chain.mods.host import ModLoadError
from tests.support.hosted import CALL, Beneath, module_of

PASS = "($, e, next) => next(e)"

TYPESCRIPT = {
    "hooks/register.ts": """
        import { atom, read, update, Register } from 'claude-code'
        import type { Seen } from '../types'
        import { Level, label } from './lib'
        import { view } from './view'
        const count = atom({ plugin: 'mod', key: 'count' } as const, 0)
        export const register: Register = (on, options) => {
          on('tool.call', async ($, e, next) => {
            await update($, count, (n: number) => n + 1)
            const seen: Seen = [label(Level.High), await read($, count), options.word, view('x')]
            return { result: seen }
          })
        }""",
    "hooks/lib/index.ts": "export * from './levels'",
    "hooks/lib/levels.ts": "export enum Level { Low, High }\nexport const label = (l: Level) => Level[l]",
    "hooks/view.tsx": """
        const Row = (props: { children: string[] }) => props.children.join('|')
        export const view = (text: string) => <Row>a &amp; {text}</Row>""",
    "types/index.d.ts": "export type Seen = unknown[]",
}


def test_a_typescript_mod_of_several_files_runs_unmodified(rig):
    hook = rig.handler(rig.plugin(TYPESCRIPT, options={"word": "hello"}))
    assert hook() == {"result": ["High", 1, "hello", "a & |x"]}
    assert hook()["result"][1] == 2


def test_files_saved_with_a_bom_and_crlf_run_the_same(rig):
    saved = {name: b"\xef\xbb\xbf" + text.replace("\n", "\r\n").encode() for name, text in TYPESCRIPT.items()}
    assert rig.handler(rig.plugin(saved, options={"word": "é"}))() == {"result": ["High", 1, "é", "a & |x"]}


def test_each_load_has_its_own_module_state(rig):
    plugin = rig.plugin(module_of("return {result: ++runs}", before="let runs = 0"))
    first, second = rig.handler(plugin), rig.handler(plugin)
    assert [first(), first(), second()] == [{"result": 1}, {"result": 2}, {"result": 1}]


def test_hooks_carry_their_matcher_catch_and_what_the_source_says(rig):
    guard, logger = rig.host.load(
        rig.plugin(f"""export function register(on) {{
          on('tool.call', {{tool: ['Bash', /^mcp/i], input: {{regex: 1}}}}, () => ({{deny: 'no'}}))
            .catch({PASS})
          on('tool.check', {PASS})
        }}""")
    )
    assert guard.matcher == {"tool": ["Bash", Regex("^mcp", "i")], "input": {"regex": 1}}
    assert (guard.gating, guard.place.line, guard.catch is not None) == (True, 2, True)
    assert (logger.gating, logger.answers, logger.matcher, logger.catch) == (False, {"watch"}, None, None)


def test_a_hook_added_while_the_session_starts_is_given_later(rig):
    plugin = rig.plugin("""export function register(on) {
      on('session.start', ($, e, next) => { on('tool.call', () => ({deny: 'no'})); return next(e) })
    }""")
    hooks = rig.host.load(plugin)
    assert hooks.registry.hooks == [*hooks]
    hooks[0].handler(rig.api(plugin), CALL, Beneath())
    assert [hook.pattern for hook in hooks.registry.hooks[1:]] == ["tool.call"]


@pytest.mark.parametrize(
    "source",
    [
        f"export async function register(on) {{ await 1; on('tool.call', {PASS}) }}",
        "await new Promise(r => setTimeout(r, 30))" + module_of(""),
        f"export function register(on) {{ on('tool.call', undefined, {PASS}) }}",
    ],
)
def test_what_claude_code_loads_is_loaded(rig, source):
    assert len(rig.host.load(rig.plugin(source))) == 1


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("export const other = 1", "register"),
        ("export function register(on) { throw new Error('boom') }", "boom"),
        ("throw new Error('early'); export function register(on) {}", "early"),
        ("await new Promise(r => setTimeout(r, 5)); null.x; export function register(on) {}", "null"),
        ("await new Promise(() => {}); export function register(on) {}", "10 s"),
        ("export function register(on) { on(", "register.js"),
        ("import {Register} from 'claude-code'; export function register(on) {}", "Register"),
        ("Array.prototype.last = 1; export function register(on) {}", "not extensible"),
        (f"export function register(on) {{ for (const _ of [1, 2]) on('tool.*', {PASS}) }}", "twice"),
        (f"export function register(on) {{ on('tool.call', {{tool: () => 1}}, {PASS}) }}", "function"),
        (f"export function register(on) {{ on('tool.call', {{tool: undefined}}, {PASS}) }}", "undefined"),
        (f"export function register(on) {{ on('tool.call', {{tool: /a/g}}, {PASS}) }}", "keeps state"),
        (f"export function register(on) {{ on('tool.call', 'Bash', {PASS}) }}", "plain object"),
    ],
)
def test_what_claude_code_refuses_is_refused(rig, source, reason):
    with pytest.raises(ModLoadError, match=reason):
        rig.host.load(rig.plugin(source))
