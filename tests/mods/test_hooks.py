import pytest

from chain.mods.hooks import HookError, RejectedError, UnanswerableError
from tests.support.hosted import CALL, Beneath


def test_next_passes_the_event_on_and_gives_the_result(rig):
    beneath = Beneath()
    assert rig.run("return next(e)", beneath) == {"result": "ran"}
    assert beneath.given[0] is CALL


def test_next_can_be_called_twice_with_rewrites(rig):
    beneath = Beneath(lambda e: e["command"])
    body = "return Promise.all([next({...e, command: 'a'}), next({...e, command: 'b'})])"
    assert rig.run(body, beneath) == ["a", "b"]


def test_an_answer_at_once_abandons_a_next_that_was_not_awaited(rig):
    beneath = Beneath()
    assert rig.run("next(e); return {deny: 'no'}", beneath) == {"deny": "no"}
    assert beneath.given == []
    rig.run("next(e); await $.clock.sleep(500); return {deny: 'no'}", beneath)
    assert beneath.given == [CALL]


def test_the_event_is_frozen_all_through(rig):
    with pytest.raises(HookError, match="read only"):
        rig.hook("e.input.command = 'x'")(e={"input": {"command": "ls"}})


def test_next_describes_the_dispatch(rig):
    beneath = Beneath()
    beneath.trace = [{"plugin": "engine"}]
    body = """const before = next.trace; await next(e); await $.clock.sleep(1500)
      return [next.event, next.origin.tier, before, next.trace, next.budget, next.signal.aborted,
              next.is('tool.*', e), next.is('!tool.call', e), next.error === undefined]"""
    budget = {"ms": 10_000, "remainingMs": 8_500}
    assert rig.run(body, beneath) == [
        "tool.call",
        "core",
        [],
        beneath.trace,
        budget,
        False,
        True,
        False,
        True,
    ]


def test_next_to_names_its_tier(rig):
    beneath = Beneath()
    rig.run("return next.to(e, 'core')", beneath)
    assert beneath.given == [(CALL, "core")]


def test_a_catch_handler_sees_the_failure_and_has_one_second(rig):
    plugin = rig.plugin("""export function register(on) {
      on('tool.call', () => null).catch(async ($, e, next) => {
        await $.clock.sleep(e.ms); return [next.error, next.called] }) }""")
    rescue, beneath = rig.host.load(plugin)[0].catch, Beneath()
    beneath.error = {"kind": "throw", "message": "m"}
    assert rescue(rig.api(plugin), {"ms": 900}, beneath) == [{**beneath.error, "budget": 1000}, False]
    with pytest.raises(HookError, match="within 1 s"):
        rescue(rig.api(plugin), {"ms": 1100}, beneath)


@pytest.mark.parametrize(
    ("body", "result"),
    [
        ("return", None),
        ("return {deny: undefined, result: 1}", {"result": 1}),
        ("return {get deny() { return 'd' }}", {"deny": "d"}),
        ("return new (class { deny = 'd' })", {"deny": "d"}),
        ("return Object.create({deny: 'd'})", {}),
        ("return {deny: new String('d'), big: 1n}", {"deny": "d", "big": 1}),
        ("const o = {deny: 'd'}; o.o = o; return o", {"deny": "d", "o": None}),
        ("return JSON.parse('{\"__proto__\": 1}')", {"__proto__": 1}),
        ("Promise.reject(new Error('stray')); return '\\n\\ud800'", "\n\ud800"),
        ("class E extends Error { constructor() { super(); this.name = 'E' } } return new E().name", "E"),
        ("const o = {}; o.toString = () => 'own'; return `${o}`", "own"),
    ],
)
def test_a_result_crosses_as_claude_code_clones_it(rig, body, result):
    assert rig.run(body) == result


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("throw new Error('boom')", "boom"),
        ("throw Object.create(null)", "cannot be shown"),
        ("return {deny: 'd', f() {}}", "function"),
        ("return {toJSON() { return {deny: 'd'} }}", "function"),
        ("let o = {}; for (let i = 0; i < 5000; i++) o = {o}; return o", "nests"),
        ("const f = () => f() + 1; f()", "stack"),
        ("return next()", "argument"),
    ],
)
def test_a_failure_is_a_throw(rig, body, message):
    with pytest.raises(HookError, match=message) as failure:
        rig.run(body)
    assert failure.value.kind == "throw"


def raising(error):
    def answer(e):
        raise error

    return Beneath(answer)


CATCHES = "try { await next(e) } catch (error) { return error.message }"


def test_a_rejected_next_can_be_caught(rig):
    assert rig.run(CATCHES, raising(RejectedError("refused"))) == "refused"


def test_an_unknown_beneath_cannot_be_caught(rig):
    with pytest.raises(UnanswerableError):
        rig.run(CATCHES, raising(UnanswerableError("no stub")))


def test_a_mod_is_entered_again_while_it_waits_for_next(rig):
    hook = rig.hook("const mine = ++depth; return [mine, await next(e)]", before="let depth = 0")
    assert hook(Beneath(lambda e: hook(Beneath(lambda e: "core")))) == [1, [2, "core"]]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        (
            "new URL('../x?a=1&b=%20', 'https://U@Example.com/p/q/').href",
            "https://U@example.com/p/x?a=1&b=%20",
        ),
        ("new URL('https://a.b/?k=v+w').searchParams.get('k')", "v w"),
        (
            "(u => (u.searchParams.set('a', 'b c'), u.port = 8, `${u}`))(new URL('http://h'))",
            "http://h:8/?a=b+c",
        ),
        ("URL.canParse('no')", False),
        (
            "((q) => (q.delete('a', 1), [`${q}`, q.has('a', 1)]))(new URLSearchParams('a=1&a=2'))",
            ["a=2", False],
        ),
        ("((u, q = u.searchParams) => (u.search = 'b=2', [...q]))(new URL('http://h?a=1'))", [["b", "2"]]),
        ("[{a: 1}, new Map([['a', 1]])].map((init) => `${new URLSearchParams(init)}`)", ["a=1", "a=1"]),
        ("new TextDecoder().decode(new TextEncoder().encode('é€'))", "é€"),
        ("atob(btoa('ab')) + btoa('ab')", "abYWI="),
        ("structuredClone({m: new Map([[1, {a: 2}]])}).m.get(1)", {"a": 2}),
        (
            "[...new Uint8Array(await crypto.subtle.digest('SHA-256', new Uint8Array()))].slice(0, 2)",
            [227, 176],
        ),
        ("new Set([crypto.randomUUID(), crypto.randomUUID()]).size", 2),
        ("AbortSignal.any([AbortSignal.abort('why')]).reason", "why"),
        ("[new Date(0).toISOString(), new Date() instanceof Date]", ["1970-01-01T00:00:00.000Z", True]),
        ("[URL.parse(`no`), URL.parse(`http://a/?x=1&y`).searchParams.size]", [None, 2]),
        ("((query) => (query.sort(), String(query)))(new URLSearchParams(`b=1&a=2`))", "a=2&b=1"),
        ("new TextEncoder().encodeInto(`aé€`, new Uint8Array(4))", {"read": 2, "written": 3}),
        ("Uint8Array.fromBase64(`AQI=`).toHex()", "0102"),
        ("(console.log('noise'), typeof WebAssembly + typeof queueMicrotask)", "undefinedundefined"),
    ],
)
def test_a_mod_has_the_globals_that_claude_code_gives_it(rig, expression, value):
    assert rig.run(f"return {expression}") == value
