import pytest

from tests.source.cases import registering

RAN = "const r = await next(e);"
KEEP = "await $.store.set('last', r.text);"


@pytest.mark.parametrize(
    ("body", "reads", "judges"),
    [
        ("return e.bad ? {deny: 'no'} : next(e)", False, False),
        ("await next(e); return {deny: 'no'}", False, False),
        (f"{RAN} return e.bad ? {{deny: 'no'}} : r", False, False),
        (f"{RAN} return r.isError ? {{deny: 'no'}} : r", False, True),
        (f"{RAN} $.ui.log(r.text); return e.bad ? {{deny: 'no'}} : r", True, False),
        (f"{RAN} const size = r.text.length; return e.bad ? {{deny: `${{size}}`}} : r", True, False),
        (f"{RAN} return e.bad ? {{...r, deny: 'no'}} : r", True, False),
        (f"{RAN} return /key/.test(r.text) ? {{deny: 'no'}} : r", True, True),
        (f"{RAN} const hit = r.text.includes('key'); if (hit) return {{deny: 'no'}}; return r", True, True),
        (f"{RAN} return {{deny: r.text.match(/key/)?.[0]}}", True, True),
        (f"{RAN} last = r; return last.text ? {{deny: 'no'}} : r", True, True),
        (f"{RAN} $.ui.log(last = r.text); return last ? {{deny: 'no'}} : r", True, True),
        (f"{RAN} return await $.fs.exists('made') ? r : {{deny: 'no'}}", False, True),
        (f"{RAN} {KEEP} return await $.store.get('off') ? {{deny: 'no'}} : r", True, False),
        (f"{RAN} const was = await $.store.get('last'); {KEEP} return was ? {{deny: 'no'}} : r", True, False),
        (f"{RAN} {KEEP} return await $.store.get('last') ? {{deny: 'no'}} : r", True, True),
        (f"{RAN} {KEEP} return await $.store.get(e.tool) ? {{deny: 'no'}} : r", True, True),
        (f"{RAN} $.store.set(e.tool, r); return await $.store.get('off') ? {{deny: 'no'}} : r", True, True),
        (
            "await $.store.set('last', await next(e)); return await $.store.get('last') ?? {deny: 'no'}",
            True,
            True,
        ),
        (f"{RAN} return await $.store.get(r.text) ? {{deny: 'no'}} : r", True, True),
        (
            f"{RAN} for (_ of [1, 2]) {{ if (await $.store.get('last')) return {{deny: 'no'}}; {KEEP} }}",
            True,
            True,
        ),
        ("const {text} = await next(e); return text ? {deny: 'no'} : {result: text}", True, True),
        ("return next(e).then(r => r.text ? {deny: 'no'} : r)", True, True),
        ("const go = () => next(e); const r = await go(); return r.text ? {deny: 'no'} : r", True, True),
    ],
)
def test_what_a_guard_makes_of_the_result(read, body, reads, judges):
    source = registering(f"on('tool.call', async ($, e, next) => {{ {body} }})", "let last")
    handler = read({"register.js": source}).hooks[0].handler
    assert (handler.reads_result, handler.judges_result) == (reads, judges)


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (f"if (seen.has(e.command)) {{ {RAN} return {{deny: 'no'}} }} return next(e)", False),
        (f"{RAN} return BAD.test(e.command) || isBad(e) ? {{deny: 'no'}} : r", False),
        (f"{RAN} return seen.has(e.command) ? r : {{deny: 'no'}}", True),
        (f"{RAN} return await $.store.get('ok') ? r : {{deny: 'no'}}", True),
    ],
)
def test_whether_a_guard_reads_its_state_after_the_tool(read, body, expected):
    before = "const seen = new Set(), BAD = /bad/, isBad = (e) => e.bad"
    source = registering(f"on('tool.call', async ($, e, next) => {{ {body} }})", before)
    assert read({"register.js": source}).hooks[0].handler.reads_state_late == expected
