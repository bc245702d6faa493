"""Whether a hook that no replica hears can change what a guard decides."""

import pytest

from chain.mods.source.influence import influences_guards
from tests.source.cases import registering


@pytest.mark.parametrize(
    ("before", "drawing", "condition", "expected"),
    [
        ("const s = {n: 0, frames: 0}", "s.frames++", "s.n++", False),
        ("const hits = new Map()", "show([...hits].sort())", "hits.set(e.tool, 1).size", False),
        ("const hits = {}", "show(Object.entries(hits).sort())", "hits[e.tool]++", False),
        ("const all = []", "const rows = all.slice(-3); rows.reverse()", "all.push(e) > 9", False),
        ("let x", "h(Button, {onPress: () => { x = 1 }})", "x", False),
        ("let x", "ui.Button({onPress: () => { x = 1 }})", "x", False),
        (
            "let n, width; const label = () => width",
            "width = 1",
            "n++) return; $.ui.log(label()); if (n",
            False,
        ),
        ("let x, n; const nap = () => new Promise((r) => setTimeout(r, 9))", "show(n++)", "x", False),
        *(
            (f"let x, n; const limit = (p) => new Promise((ok, no) => {{ {body} }})", "show(n++)", "x", False)
            for body in ("setTimeout(() => no(new Error()), 9)", "p.then(ok, (e) => no(e))")
        ),
        ("let x, go; new Promise((r) => setTimeout(() => { go = r })).then(() => x++)", "go()", "x", True),
        ("let x, go; new Promise((r) => { go = () => setTimeout(r) }).then(() => x++)", "go()", "x", True),
        ("let x; const Row = (p) => p.onSeen?.()", "Row({onSeen: () => { x = 1 }})", "x", True),
        (
            "let x; const Row = (p) => h(Button, {onPress: () => p.onLock()})",
            "h(Row, {onLock: () => { x = 1 }})",
            "x",
            False,
        ),
        ("let x, go; new Promise((r) => { go = r }).then(() => { x = 1 })", "go()", "x", True),
        (
            "let x; const all = []; new Promise((r) => all.push(() => r())).then(() => x++)",
            "all[0]()",
            "x",
            True,
        ),
        ("let x; const p = Promise.withResolvers(); p.promise.then(() => x++)", "p.resolve()", "x", True),
        ("const all = []", "all.reverse()", "all[0]", True),
        ("const all = [{}]", "all.slice()[0].x = 1", "all[0].x", True),
        ("const all = [{}]", "const rows = all.slice(); rows[0].x = 1", "all[0].x", True),
        ("const s = {x: {y: 0}}", "const t = s.x; t.y = 1", "s.x.y", True),
        ("let x; const each = (o) => o.onTool()", "each({onTool: () => { x = 1 }})", "x", True),
        ("let x; const table = {onDraw: () => { x = 1 }}", "table.onDraw()", "x", True),
        ("let x; const table = {onCheck: () => x}", "x = 1", "table.onCheck()", True),
        ("let x, d; function sync() { x = d }", "d = 1", "x) return; $.ui.log(sync()); if (x", True),
        ("let x, d", "d = 1", "x) return; $.ui.log(x = d); if (x", True),
    ],
)
def test_drawing_reaches_a_guard_only_through_what_it_changes(
    read, tmp_path, before, drawing, condition, expected
):
    hooks = (
        f"on('ui.render', ($, e, next) => {{ {drawing}; return next(e) }});"
        f"on('tool.check', ($, e) => {{ if ({condition}) return {{decision: 'deny'}} }})"
    )
    source = read({"register.js": registering(hooks, before)})
    assert influences_guards(source, tmp_path / "mod0", str(tmp_path / "mod0"), ["ui.render"]) == expected
