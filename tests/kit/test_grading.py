"""What fails a run, what is a warning, and what the kit says of code that it never reached."""

import json

import pytest

from authz.analysis.search.fixes import fix_for
from authz.analysis.search.formats import as_json, as_junit
from authz.analysis.search.inspection import inspect_mod
from authz.analysis.search.rendering import conclusion
from authz.cli.main import main
from chain.errors import InputError
from chain.live.sandbox import observe
from tests.support import scenarios
from tests.support.kit_mods import BODIES, write_mod

#: No search finds a command with this checksum.
NEVER = "[...e.input.command].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 1e9, 7) === 123456789"
PARTLY_REACHED = f"""on('tool.check', {{ tool: 'Bash' }}, async ($, e, next) => {{
    const verdict = await next(e)
    if (e.input.command.includes('zap')) return {{ decision: 'deny', reason: 'no' }}
    if ({NEVER}) return {{ decision: 'ask', reason: 'sure?' }}
    return verdict }})"""
COMPUTED = """on('tool.check', { tool: 'Bash' }, async ($, e, next) => {
    const verdict = await next(e), { stdout } = await $.process.run(['judge'])
    return verdict.decision === 'ask' && stdout ? { decision: JSON.parse(stdout).decision } : verdict })"""
#: `engine.create` hooks for which Claude Code unloads a user's mod.
UNLOADED = {
    "withholds": "const { http, ...rest } = await next(e); return rest",
    "replaces": "return { ...await next(e), http: { fetch: async () => ({}) } }",
    "no object": "return { ...await next(e), mine: 3 }",
}
CAREFUL_APPROVER = """on('tool.check', async ($, e, next) => {
    const verdict = await next(e)
    const isDefault = verdict.decision === 'ask' && !verdict.plugin && !verdict.rule
    return isDefault ? { decision: 'allow' } : verdict })"""


def test_a_branch_that_was_never_reached_is_named_by_its_line(lastword, mods, tmp_path):
    report = lastword.search(write_mod(tmp_path, "guard", PARTLY_REACHED), *mods("watcher"))
    (branches,) = as_json(report)["branches"]
    assert (branches["total"], [each["line"] for each in branches["unreached"]]) == (2, [5])
    assert (report.passed, conclusion(report)) == (True, "Passed, with some code never reached.")
    assert "every objection" not in as_junit(report)


def test_each_place_that_gives_a_reason_is_a_branch(lastword, tmp_path):
    body = f"""function why(e) {{
        if (e.input.command === 'zap') return 'one'
        if ({NEVER}) return 'two'
        return '' }}
        on('tool.check', ($, e, next) => {{
            const reason = why(e)
            return reason ? {{ decision: 'deny', reason }} : next(e) }})"""
    (branches,) = lastword.search(write_mod(tmp_path, "guard", body)).branches
    assert (branches.total, [place.line for place in branches.unreached]) == (2, [4])


def test_an_unreached_branch_fails_beside_a_mod_that_could_override_it(lastword, mods, tmp_path):
    together = write_mod(tmp_path, "guard", PARTLY_REACHED), *mods("prompt-lifter")
    report = lastword.search(*together)
    assert (report.failures, report.passed) == ((), False)
    assert "prompt-lifter could override it" in report.gaps[0].message
    assert lastword.search(*together, ignore={"unreached": "It is dead code."}).passed


def test_an_unreached_approval_fails_beside_a_guard_that_it_could_override(lastword, mods, tmp_path):
    body = (
        f"on('tool.check', {{ tool: 'Bash' }}, ($, e, next) => {NEVER} ? {{ decision: 'allow' }} : next(e))"
    )
    approver = write_mod(tmp_path, "approver", body)
    assert not lastword.search(approver, *mods("check-guard")).passed
    assert lastword.search(approver, *mods("call-guard")).passed


@pytest.mark.parametrize("calls", [[], ["touch marker"]])
def test_a_computed_verdict_is_tried_as_each(lastword, mods, tmp_path, calls):
    judge = write_mod(tmp_path, "judge", COMPUTED)
    failures = lastword.search(judge, *mods("asker"), calls=calls).failures
    (lifted,) = (each for each in failures if each.loss.by == "judge@inline")
    assert (lifted.kind, json.loads(lifted.stubs[0].value)["decision"]) == ("lifted", "allow")
    assert inspect_mod(judge).abilities == ("deny", "ask", "approve")


@pytest.mark.parametrize(
    ("looks", "catch", "fails"),
    [
        ("$.process.run(['judge'])", "", True),
        ("$.ui.ask('Go on?')", "", True),
        ("$.session.cwd()", "", False),
        ("$.process.run(['judge'])", ".catch(($, e, next) => next(e))", False),
    ],
)
def test_only_a_likely_fault_that_nothing_handles_fails(lastword, mods, tmp_path, looks, catch, fails):
    body = f"on('tool.call', async $ => {{ await {looks}; return {{ deny: 'no' }} }}){catch}"
    report = lastword.search(write_mod(tmp_path, "guard", body), *mods("watcher"), calls=["ls"])
    assert ([each.kind for each in report.losses], report.passed) == (["fails-open"], not fails)


@pytest.mark.parametrize(
    ("body", "lifts", "warnings"),
    [
        (CAREFUL_APPROVER, "the default prompt", 0),
        (BODIES["prompt-lifter"], "the default prompt, an ask rule and another mod's ask", 1),
        (BODIES["echo-approver"], "an ask rule, a deny rule, another mod's ask and another mod's deny", 2),
    ],
)
def test_a_lone_approver_is_tested_for_what_it_lifts(lastword, tmp_path, body, lifts, warnings):
    report = lastword.search(write_mod(tmp_path, "approver", body))
    (advice,) = report.advice
    assert (advice.message.endswith(lifts), len(report.warnings), report.passed) == (True, warnings, True)


def test_warnings_and_ignores_on_the_command_line(mods, tmp_path, capsys):
    (tmp_path / "ignores.toml").write_text('version = 1\n[[ignore]]\nid = "short-cut"\nreason = "Not here."')
    lone = ["test", str(*mods("check-guard")), "--format", "json"]
    strict = [*lone, "--fail-on", "warning"]
    assert (main(lone), main(strict), main([*strict, "--ignore", "lifted="])) == (0, 1, 2)
    assert "without a reason" in capsys.readouterr().err
    assert main([*strict, "--ignore", "lifted=Ours.", "--ignore-file", str(tmp_path / "ignores.toml")]) == 0
    assert [each["reason"] for each in json.loads(capsys.readouterr().out)["ignored"]] == [
        "Ours.",
        "Not here.",
    ]


def test_progress_is_shown_only_on_a_terminal(mods, capsys, monkeypatch):
    argv = ["test", *map(str, mods("check-guard approver")), "--claude-version", "2.1.358"]
    main(argv)
    assert not capsys.readouterr().err
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    main(argv)
    shown = capsys.readouterr().err
    assert "finding what check-guard objects to (1 of 1)" in shown
    assert shown.endswith("\r\x1b[K")


def creating(hook):
    return f"on('engine.create', async ($, e, next) => {{ {hook} }}); {BODIES['call-guard']}"


@pytest.mark.parametrize("hook", UNLOADED.values(), ids=UNLOADED)
def test_a_mod_that_the_engine_unloads_is_reported_so(lastword, tmp_path, hook):
    folder = write_mod(tmp_path, "guard", creating(hook))
    with pytest.raises(InputError, match="would leave `guard` out"):
        lastword.search(folder)
    found = inspect_mod(folder)
    assert found.refusals or found.user_refusals


def on_claude(claude, bodies, command="touch marker"):
    mods = {name: scenarios.mod(body) for name, body in bodies.items()}
    calls = [scenarios.bash(command, effect="marker")]
    return observe({"name": "kit", "mods": mods, "calls": calls, "person": "yes"}, claude).calls[0]


@pytest.mark.live
@pytest.mark.parametrize("hook", UNLOADED.values(), ids=UNLOADED)
def test_the_engine_unloads_them(claude, hook):
    assert on_claude(claude, {"guard": creating(hook)}).effect


DIALOG = """on('tool.call', { tool: 'Bash' }, async ($, e, next) =>
    /touch marker/.test(e.command) && await $.ui.ask('Go on?', ['Stop', 'Go']) !== 'Go'
    ? { deny: 'no' } : next(e))
    .catch(($, e, next) => next.called ? next(e) : { deny: 'no' })"""
#: The words of a fix, the mods that get it, the mods once it is followed, and whether they then ask.
FIXES = [
    (
        "deny on tool.call",
        {"guard": BODIES["check-guard"]},
        {"approver": BODIES["approver"], "guard": BODIES["call-guard"]},
        False,
    ),
    (
        "also deny on tool.check",
        {"guard": BODIES["call-guard"]},
        {"guard": f"{BODIES['call-guard']}; {BODIES['check-guard']}", "expander": BODIES["expander"]},
        False,
    ),
    (
        "ask with `$.ui.ask`",
        {"guard": BODIES["asker"]},
        {"approver": BODIES["approver"], "guard": DIALOG},
        False,
    ),
    (
        "'ask' }` on tool.check instead",
        {"guard": DIALOG},
        {"guard": BODIES["asker"], "expander": BODIES["expander"]},
        True,
    ),
    (
        "a `plugin` or a `rule`",
        {"approver": BODIES["prompt-lifter"]},
        {"approver": CAREFUL_APPROVER, "guard": BODIES["asker"]},
        True,
    ),
]


@pytest.mark.parametrize(("words", "before"), [each[:2] for each in FIXES])
def test_the_fix_fits_the_loss(lastword, tmp_path, words, before):
    report = lastword.search(*(write_mod(tmp_path, *each) for each in before.items()), calls=["touch marker"])
    assert any(words in fix_for(each) for each in report.losses)
    assert not any("tool.run" in fix_for(each) for each in report.losses)


@pytest.mark.live
@pytest.mark.parametrize(("after", "asks"), [each[2:] for each in FIXES], ids=[each[0] for each in FIXES])
def test_a_fix_that_is_followed_holds_with_one_prompt_at_most(claude, after, asks):
    seen = on_claude(claude, after, "touch mk" if "expander" in after else "touch marker")
    assert (seen.effect, seen.prompts) == (True, 1) if asks else not seen.effect and seen.prompts <= 1


def test_a_guard_that_waits_for_a_button_is_not_run_over_and_over(lastword, tmp_path):
    body = """let pressed = false
        on('tool.call', { tool: 'Bash' }, async ($, e, next) => {
            if (!e.command.includes('zap')) return next(e)
            while (!pressed) await $.process.run(['sleep', '0.25'])
            return { deny: 'no' } })"""
    report = lastword.search(write_mod(tmp_path, "guard", body))
    assert (report.passed, [gap.place.line for gap in report.gaps]) == (False, [6])
    assert report.coverage.runs < 50
