import pytest

from tests.source.cases import idioms, registering

STATELESS = [
    (
        "const RULES = [{ re: /rm/i, why: 'no' }]",
        "for (const r of RULES) if (r.re.test(e.tool)) return r.why",
    ),
    ("const NAMES = new Set('a b'.split(' '))", "NAMES.has(e.tool)"),
    ("const RES = ['a', 'b'].map(word => new RegExp(word, 'i'))", "RES.some(re => re.test(e.tool))"),
    ("const SPACE = /\\s+/g", "e.tool.replace(SPACE, ' ')"),
    ("const T = {}; for (const k of ['a']) T[k] = 1", "T[e.tool]"),
    ("const T = [2, 1]", "[...T].sort(); T.slice().reverse()"),
    ("const T = { Bash: () => 1 }", "T[e.tool]()"),
    (
        "function words(s) { const out = []; for (const w of s) out.push(w); return out }",
        "words('a').shift()",
    ),
    ("function note(out) { out.push(1) }", "const out = []; note(out)"),
    ("", "let n = 0; const bump = () => n++; bump(); /a/g.exec(e.tool)"),
    ("", "await $.store.set('n', options.n); await $.store.delete('n')"),
    ("class Refused extends Error { constructor() { super(); this.name = 'Refused' } }", "new Refused()"),
]
STATEFUL = [
    ("let n = 0", "n++"),
    ("let n", "n ??= 1"),
    ("let n", "[n] = [1]"),
    ("let n", "({ n } = { n: 1 })"),
    ("let n", "for (n of [1]);"),
    ("const T = { a: 1 }", "delete T.a"),
    ("const T = { a: [] }", "const { a } = T; a.push(1)"),
    ("const T = { a: [] }", "const copy = { ...T }; copy.a.push(1)"),
    ("const T = [[]]", "T.forEach(each => each.push(1))"),
    ("const T = [[]]", "for (const each of T) each.push(1)"),
    ("const T = []", "T['push'](1)"),
    ("const T = []", "Array.prototype.push.call(T, 1)"),
    ("const T = []", "let out = []; out = T; out.push(1)"),
    ("const T = []", "const out = []; (() => { { var out = T } out.push(1) })()"),
    ("const T = []; function note(out) { out.push(1) }", "note([]); note(T)"),
    ("const T = []; const all = () => T", "all().push(1)"),
    ("const T = []; const db = { filter: () => T }", "db.filter().push(1)"),
    ("const T = {}", "Object.assign(T, e)"),
    ("const T = {}", "const { assign } = Object; assign(T, e)"),
    ("const T = {}", "Reflect.set(T, 'a', 1)"),
    ("const T = {}", "const copy = Object['assign']; copy(T, e)"),
    ("const T = { n: 0, constructor() { this.n++ } }", "T.constructor()"),
    (
        "const T = {}; class A { constructor() { return T } }",
        "new (class extends A { constructor() { super(); this.n = 1 } })()",
    ),
    ("const RE = /a/g", "RE.test(e.tool)"),
    ("const RE = new RegExp('a', 'y')", "e.tool.match(RE)"),
    ("const RES = [/a/g]", "RES[0].exec(e.tool)"),
    ("function* count() { yield 1 } const it = count()", "const [first] = it"),
    ("const it = [1].values()", "[...it]"),
    ("const make = () => { let n = 0; return () => n++ }; const bump = make()", "bump()"),
    ("const { bump } = { get bump() { let n = 0; return () => n++ } }", "bump()"),
    ("class C { static n = 0; static bump() { this.n++ } }", "C.bump()"),
    ("function f() {}", "f.n = 1"),
    ("", "globalThis.n = 1"),
    ("", "RegExp.$1"),
    ("let n = 0; setTimeout(() => { n = 1 }, 5)", "n"),
]


def mod(before, body):
    hook = f"on('tool.check', async ($, e, next) => {{ {body}; return next(e) }})"
    return {"register.js": registering(hook, before)}


@pytest.mark.parametrize(("before", "body"), STATELESS)
def test_constants_and_locals_are_no_state(read, before, body):
    assert not read(mod(before, body)).keeps_state


@pytest.mark.parametrize(("before", "body"), STATEFUL)
def test_whatever_outlives_a_run_is_state(read, before, body):
    source = read(mod(before, body))
    assert not source.refusals
    assert source.keeps_state


def test_the_closure_of_register_is_state(read):
    assert read("let n = 0; on('tool.check', ($, e, next) => { n += 1; return next(e) })").keeps_state


def test_only_idioms_that_remember_or_register_late_keep_state(read):
    assert [name for name, files in idioms().items() if read(files).keeps_state] == [
        "own-tool",
        "shared-state",
    ]
