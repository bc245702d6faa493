import pytest

from tests.source.cases import idioms, registering

#: For each hook on a call: what it can do, and whether it is gating.
IDIOMS = {
    "api-passed-to-helpers": [("ask", True)],
    "asks-the-person": [("deny ask", True)],
    "depends-on-options": [("approve", False), ("deny", True)],
    "lifts-the-prompt": [("approve", False)],
    "named-handlers": [("deny", True)],
    "on-passed-to-helpers": [("deny", True)],
    "own-tool": [("answer", False)],
    "race-deadline": [("deny ask", True)],
    "rewrites": [("rewrite", False)],
    "rule-table": [("deny ask", True)],
    "shared-state": [("watch", False), ("deny", True)],
    "wraps-next": [("watch", False)],
}


@pytest.fixture
def hook(read):
    def hook(event, body, before=""):
        source = read(
            {"register.js": registering(f"on('{event}', async ($, e, next) => {{ {body} }})", before)}
        )
        assert not source.refusals
        return source.hooks[0]

    return hook


@pytest.mark.parametrize("name", idioms())
def test_each_idiom_is_read_in_full(read, name):
    hooks = [hook for hook in read(idioms()[name]).hooks if hook.pattern.startswith("tool.")]
    assert [(" ".join(hook.abilities), hook.gating) for hook in hooks] == IDIOMS[name]
    assert not any(hook.handler.opaque or hook.handler.misreads for hook in hooks)
    assert not any(move.expected_shape or move.late for hook in hooks for move in hook.handler.capabilities)


@pytest.mark.parametrize(
    "body",
    [
        "$.ui.log(JSON.stringify({ decision: 'deny' })); return next(e)",
        "const r = await next(e); if (r.decision === 'deny') $.ui.toast('denied'); return r",
        "const r = await next({ ...e }); return { ...r, reason: 'seen' }",
        "const { decision, reason } = await next(e); return { decision, reason }",
        "let r; try { r = await next(e) } catch (error) { throw error } return r",
        "const [r] = await Promise.all([next(e), $.clock.now()]); return r",
        "const r = await next(e); seen.push(r); await $.ui.ask('Was that right?'); return r",
        "await next(e); throw new Error('the disk is full')",
        "$.ui.log('forgot to return')",
    ],
)
def test_a_watcher_is_not_gating(hook, body):
    found = hook("tool.check", body, "const seen = []")
    assert (found.abilities, found.gating) == (("watch",), False)


@pytest.mark.parametrize(
    "body",
    [
        "return JSON.parse((await $.process.run(['judge'])).stdout)",
        "return { decision: (await $.store.get('mode')) }",
        "return { ...(await $.store.get('verdict')) }",
        "const r = { decision: 'allow' }; r[e.tool] = 'deny'; return r",
        "return new Judge().decide(e) ?? next(e)",
        "const r = { ...(await next(e)) }; Object.assign(r, await $.store.get('v')); return r",
    ],
)
def test_an_answer_that_cannot_be_followed_is_gating(hook, body):
    found = hook("tool.check", body, "class Judge {}")
    assert found.handler.opaque
    assert found.gating


@pytest.mark.parametrize(
    ("event", "body", "is_read"),
    [
        ("tool.call", "return { deny: 'no' }", True),
        ("tool.check", "const r = { ...(await next(e)) }; r.decision = 'deny'; return r", True),
        ("tool.check", "return new Promise(done => done({ decision: 'deny' }))", True),
        ("tool.check", "const r = { ...(await next(e)) }; tighten(r); return r", True),
        ("classic.PermissionRequest", "return { decision: { behavior: 'deny' } }", True),
        ("tool.*", "return next.event === 'tool.check' ? { decision: 'deny' } : next(e)", True),
        ("tool.call", "return { decision: 'deny' }", False),
        ("tool.call", "return { deny: true }", False),
        ("tool.call", "return false", False),
        ("tool.call", "if (e.command) throw new Error('Blocked'); return next(e)", False),
        ("tool.check", "return { deny: 'no' }", False),
        ("tool.check", "return { decision: 'block' }", False),
        ("tool.check", "return { allow: false }", False),
        ("classic.PreToolUse", "return { hookSpecificOutput: { permissionDecision: 'deny' } }", False),
    ],
)
def test_a_deny_in_any_shape_is_gating(hook, event, body, is_read):
    found = hook(event, body, "function tighten(verdict) { verdict.decision = 'deny' }")
    assert found.gating
    assert [move.expected_shape is None for move in found.handler.capabilities if move.ability == "deny"] == [
        is_read
    ]


@pytest.mark.parametrize(
    ("body", "late"),
    [
        ("const r = await next(e); return e.command ? { deny: 'no' } : r", True),
        ("await go(next, e); return { deny: 'no' }", True),
        ("return next(e).then(() => ({ deny: 'no' }))", True),
        ("if (!e.command) return next(e); return { deny: 'no' }", False),
        ("if (!e.command) { const r = await next(e); return r } return { deny: 'no' }", False),
        ("try { return await next(e) } catch { return { deny: 'no' } }", False),
        ("const r = await next(e); return r.deny ? { deny: `${r.deny}!` } : r", False),
        ("const rest = () => next(e); return e.command ? { deny: 'no' } : rest()", False),
    ],
)
def test_a_deny_is_late_only_after_next(hook, body, late):
    moves = hook("tool.call", body, "const go = (rest, e) => rest(e)").handler.capabilities
    assert [move.late for move in moves] == [late]


@pytest.mark.parametrize(
    ("body", "traits"),
    [
        ("return { decision: 'allow' }", {"skips_next", "unconditional"}),
        ("await next(e); return { decision: 'allow' }", {"unconditional"}),
        ("return e.input.command === 'ls' ? { decision: 'allow' } : next(e)", {"skips_next"}),
        (
            "const r = await next(e); return r.decision === 'ask' ? { decision: 'allow' } : r",
            {"checks_next", "unconditional"},
        ),
        ("const r = await next(e), no = r.decision === 'deny'; return no || e.a ? r : YES", {"checks_next"}),
    ],
)
def test_approvers_are_told_apart(hook, body, traits):
    found = hook("tool.check", body, "const YES = { decision: 'allow' }")
    (move,) = found.handler.capabilities
    assert {
        trait for trait in ("skips_next", "unconditional", "checks_next") if getattr(move, trait)
    } == traits
    assert not found.gating


@pytest.mark.parametrize(
    ("event", "read_it", "misreads"),
    [
        ("tool.call", "e.input.command", [("e.input.command", "e.command")]),
        ("tool.call", "const { command } = e.tool_input", [("e.tool_input.command", "e.command")]),
        ("tool.check", "commandOf(e)", [("e.command", "e.input.command")]),
        ("tool.check", "const { file_path } = e", [("e.file_path", "e.input.file_path")]),
        ("tool.check", "commandOf(e.input)", []),
        ("tool.call", "e.command ?? e.input?.command", []),
        ("tool.check", "(e.input ?? e).command", []),
        ("tool.*", "e.input.command", []),
    ],
)
def test_an_argument_read_in_the_wrong_place_is_noticed(hook, event, read_it, misreads):
    found = hook(event, f"{read_it}; return next(e)", "const commandOf = call => call.command")
    assert [(each.wrote, each.meant) for each in found.handler.misreads] == misreads


def test_a_matcher_on_the_wrong_path_is_noticed(read):
    (hook,) = read("on('tool.check', { command: /rm/ }, () => ({ decision: 'deny' }))").hooks
    assert hook.handler.misreads[0][:2] == ("command", "input.command")


@pytest.mark.parametrize(
    ("rescue", "closed"),
    [("next.called ? next(e) : { deny: 'x' }", True), ("next(e)", False), ("({ decision: 'deny' })", False)],
)
def test_a_catch_fails_closed_only_with_a_deny_that_the_event_reads(read, rescue, closed):
    (hook,) = read(f"on('tool.call', () => ({{ deny: 'no' }})).catch(($, e, next) => {rescue})").hooks
    assert hook.fails_closed == closed


def test_jumps_and_conditions_are_listed(read):
    source = read("""on('tool.call', ($, e, next) => next.to(e, 'core'))
        if (options.off) return
        on('tool.run', ($, e, next) => next(e))""")
    assert [use.name for use in source.jumps] == ["core"]
    assert [hook.conditional for hook in source.hooks] == [False, True]
