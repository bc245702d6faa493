"""A hook may do anything that its source does not rule out, and ordinary watchers still rule it all out."""

import pytest

from tests.source.cases import registering

BEFORE = "const NO = { decision: 'deny', reason: 'no' };"
#: Each denies on `tool.check`.
GUARDS = {
    "collected": "const out = []; [(o) => o.push(NO)].forEach(rule => rule(out)); return out[0] ?? next(e)",
    "context": "const ctx = {}; for (const rule of [c => { c.v = NO }]) rule(ctx); return ctx.v ?? next(e)",
    "this": "const o = { v: null, judge() { this.v = NO } }; o.judge(); return o.v ?? next(e)",
    "alias": "const r = await next(e); const same = r; same.decision = 'deny'; return r",
    "nested": "const s = { box: {} }; s.box.v = NO; return s.box.v ?? next(e)",
    "then": "const p = next(e); await p.then(r => { r.decision = 'deny' }); return p",
    "class": "class J { no(r) { r.decision = 'deny' } } const r = await next(e); new J().no(r); return r",
    "reflect": "const r = await next(e); Reflect.set(r, 'decision', 'deny'); return r",
    "define": "const r = await next(e); Object.defineProperty(r, 'decision', { value: 'deny' }); return r",
    "kept": "const m = new Map(), r = await next(e); m.set(1, r); m.get(1).decision = 'deny'; return r",
    "splice": "const out = []; out.splice(0, 0, NO); return out[0] ?? next(e)",
    "push-two": "const out = []; out.push(NO, null); return out[0] ?? next(e)",
    "unpacked": "let v; [v] = [NO]; return v ?? next(e)",
    "unpacked-member": "const r = await next(e); ({ decision: r.decision } = NO); return r",
    "loop-variable": "let v; for (v of [NO]) break; return v ?? next(e)",
    "default": "const { v = NO } = {}; return v ?? next(e)",
    "rest": "const first = (...all) => all[0]; return first(NO) ?? next(e)",
    "spread-call": "const second = (a, b) => b; return second(...[0, NO]) ?? next(e)",
    "getter": "const o = { get v() { return NO } }; return o.v ?? next(e)",
    "generator": "function* all() { yield NO } for (const v of all()) return v; return next(e)",
    "recursion": "const f = (n, v) => n ? f(n - 1, NO) : v; return f(1, null) ?? next(e)",
    "linked": "let n = { to: { to: { v: NO } } }; while (n.to) n = n.to; return n.v ?? next(e)",
    "appended": "let word = 'de'; word += 'ny'; return { decision: word }",
    "spread-last": "return { decision: 'allow', ...JSON.parse(JSON.stringify(NO)) }",
    "thenable": "return { then(give) { give(NO) } }",
    "entries": "const m = new Map(); m.set('a', NO); for (const [, v] of m) return v; return next(e)",
    "prototype": "const o = { __proto__: { v: NO } }; return o.v ?? next(e)",
    "tagged": "const r = await next(e); const tag = (s, o) => { o.decision = 'deny' }; tag`${r}`; return r",
    "map-key": "const m = new Map(); m.set(NO, null); for (const pair of m) return pair[0] ?? next(e)",
    "built-in-field": """const r = await next(e), other = { value: {} }, [s] = await Promise.allSettled([r])
        s.value.decision = 'deny'; return r""",
    "computed-field": """const r = await next(e), s = { in: { slot: {} } }; s.in['slot'.trim()] = r
        s.in.slot.decision = 'deny'; return r""",
    "local-helper": "const r = await next(e); const no = v => { v.decision = 'deny' }; no(r); return r",
}
#: Each hands `next` another input.
REWRITERS = {
    "clone": "const c = structuredClone(e); c.input.command = 'x'; return next(c)",
    "alias": "const c = { ...e }, same = c; same.input = {}; return next(c)",
    "delete": "const c = { ...e }; delete c.input; return next(c)",
    "rest": "const { input, ...rest } = e; return next(rest)",
    "next-as-callback": "return Promise.resolve({ ...e, input: {} }).then(next)",
    "next-in-object": "const ctx = { next }; return ctx.next({ ...e, input: {} })",
}
#: A dashboard's own writes, which must not be taken for writes to a result.
DASHBOARD = """
    const state = { byTool: {}, rows: [], calls: new Map() }, counts = {}, seen = []
    let last
    function bump(table, key) { table[key] = (table[key] ?? 0) + 1 }
    function finish(row, outcome) { row.decision = outcome.decision; row.deny = outcome?.deny }
    const describe = result => 'text' in result ? result.text : JSON.stringify(result)
    async function timed(work) { const at = Date.now(); try { return await work() } finally { last = at } }
    export const rename = (id, name) => { state.byTool[id] = name; state.rows.push(name) }
"""
WATCHERS = [
    "const r = await next(e); bump(state.byTool, r.decision); counts[e.tool] = r.decision; return r",
    "const r = await next(e); finish(state.calls.get(e.tool_use_id), r); return r",
    "const r = await next(e); state.rows.push({ tool: e.tool, text: describe(r) }); return r",
    "const r = await next(e); await $.fs.write('log', JSON.stringify({ e, r })); return r",
    "const r = await next(e); await $.store.set('last', { r }); last = r; return r",
    "const r = await next(e); seen.push({ tool: e.tool, r }); if (seen.length > 9) seen.shift(); return r",
    "const r = await next(e); state.calls.set(e.tool_use_id, r); return r",
    "const r = await next(e); const row = { r, at: 1 }; row.decision = r.decision; return r",
    "const r = await next(e); const shown = { ...r }; delete shown.deny; $.ui.log(shown); return r",
    "let r, outcome; try { r = await next(e); outcome = r; return r } finally { finish({}, outcome) }",
    "const [r, at] = await Promise.all([next(e), $.clock.now()]); state.byTool[e.tool] = at; return r",
    "return next(e).then(r => { state.byTool[e.tool] = r.text; return r }).finally(() => seen.pop())",
    "const p = next(e); Promise.resolve(p).then(r => describe(r)).catch(() => {}); return p",
    "const { tool, ...input } = e; const call = { input }; seen.push(call); call.at = 1; return next(e)",
    "return timed(() => next(e))",
    "const pending = next(e); pending.catch(() => {}); return await pending",
    "const box = {}; box.r = await next(e); return box.r",
    "const r = await next(e); return { ...r, context: [...(r.context ?? []), 'note'] }",
    "let r = await next(e); if (e.a) r = { ...r, context: [] }; return r",
    "const { context = [], ...rest } = await next(e); return { ...rest, context }",
    "if (next.origin.plugin !== 'engine' || next.signal.aborted) return next(e); return next({ ...e })",
    "const again = n => next(e).catch(error => n ? again(n - 1) : next(e)); return again(2)",
]


def hook(read, event, body, before=BEFORE):
    source = read({"register.js": registering(f"on('{event}', async ($, e, next) => {{ {body} }})", before)})
    assert not source.refusals
    assert not source.unparsed
    return source.hooks[0]


@pytest.mark.parametrize("name", GUARDS)
def test_a_deny_by_any_route_is_gating(read, name):
    assert hook(read, "tool.check", GUARDS[name]).gating


@pytest.mark.parametrize("name", REWRITERS)
def test_a_rewrite_by_any_route_is_found(read, name):
    found = hook(read, "tool.check", REWRITERS[name])
    assert "rewrite" in found.abilities or found.handler.opaque


@pytest.mark.parametrize("event", ["tool.call", "tool.check", "classic.PreToolUse", "tool.*"])
@pytest.mark.parametrize("body", WATCHERS)
def test_a_watcher_with_state_of_its_own_only_watches(read, event, body):
    found = hook(read, event, body, DASHBOARD)
    assert (found.abilities, found.gating) == (("watch",), False)


@pytest.mark.parametrize(
    ("statement", "hands_on"),
    [
        ("$.ui.log(r.result.stdout.trim())", True),
        ("state.rows.push(r.result)", True),
        ("r.result.stdout = ''", False),
        ("const { result } = r; delete result.stdout", False),
        ("r.context.push('note')", False),
    ],
)
def test_a_filter_that_edits_the_result_in_place_does_not_hand_it_on(read, statement, hands_on):
    found = hook(read, "tool.call", f"const r = await next(e); {statement}; return r", DASHBOARD)
    assert (found.handler.hands_on, found.gating) == (hands_on, False)
