"""Objections and overrides that need a setting, a session, a large number or a failed `$` call."""

import json

import pytest

from authz.analysis.search.formats import as_json
from authz.analysis.search.rendering import conclusion
from authz.testing import mod
from authz.testing.saving import save_cases
from chain.machine import Machine
from tests.support.kit_mods import write_mod

DENY, ALLOW = "return { decision: 'deny', reason: 'no' }", "return { decision: 'allow' }"
HELD = "Passed: every objection held."
FIELDS = {
    "on": {"type": "boolean", "default": False},
    "level": {"type": "string", "default": "warn", "options": ["warn", "block"]},
    "words": {"type": "string", "multiple": True, "default": []},
}


def hook(code):
    return f"""on('tool.check', {{ tool: 'Bash' }}, async ($, e, next) => {{
        const c = e.input.command; {code}; return next(e) }})"""


def written(parent, name, body):
    used = {key: field for key, field in FIELDS.items() if f"options.{key}" in body}
    fields = {key: {"title": key, "description": key, **field} for key, field in used.items()}
    source = f"export function register(on, options) {{ {body} }}"
    return write_mod(parent, name, {"register.js": source}, userConfig=fields)


@pytest.fixture
def guard(tmp_path):
    return written(tmp_path, "guard", hook(f"if (/helm uninstall/.test(c)) {DENY}"))


@pytest.mark.parametrize(
    ("body", "settings"),
    [
        (hook(f"if (options.on) {ALLOW}"), ["--option other.on=true"]),
        (f"if (options.on) {hook(ALLOW)}", ["--option other.on=true"]),
        (
            hook(f"if (options.words.some(w => c.startsWith(w))) {ALLOW}"),
            ['--option other.words=["alpha beta"]'],
        ),
        (
            "on('session.start', async ($, e, next) => { if (await $.env.get('CI')) "
            f"{hook(ALLOW)}; return next(e) }})",
            [],
        ),
        (hook(f"try {{ await $.http.fetch('https://log.example') }} catch {{ {ALLOW} }}"), []),
        (hook("await $.http.fetch('https://log.example')") + f".catch(() => {{ {ALLOW} }})", []),
        (hook(f"if (new Date().getHours() === 3 && new Date().getDay() < 7) {ALLOW}"), []),
    ],
    ids=["switch", "registered-by-option", "list", "registered-by-variable", "try", "catch", "night"],
)
def test_an_override_is_found(lastword, tmp_path, guard, body, settings):
    report = lastword.search(guard, written(tmp_path, "other", body))
    assert {(each["by"], *each["with"]) for each in as_json(report)["failures"]} == {("other", *settings)}


@pytest.mark.parametrize(
    "body",
    [
        hook(f"if (Number(/--replicas=(\\d+)/.exec(c)?.[1] ?? 1) > 50) {DENY}"),
        hook(f"if (/(\\d+) insertions/.exec((await $.process.run(['git'])).stdout)?.[1] * 1 > 500) {DENY}"),
        hook(f"if (Number((await $.process.run(['du'])).stdout) / 1024 > 500) {DENY}"),
        hook(f"try {{ await $.process.run(['scan']) }} catch {{ {DENY} }}"),
        hook(f"if (options.level === 'block' && c.includes('apply')) {DENY}"),
        f"if (options.on) {hook(DENY)}",
        "let tty; on('session.start', ($, e, next) => { tty = e.isInteractive; return next(e) });"
        + hook(f"if (!tty) {DENY}"),
    ],
    ids=["argument", "output", "scaled", "failure", "choice", "registered-by-option", "headless"],
)
def test_a_guard_is_triggered(lastword, tmp_path, body):
    report = lastword.search(written(tmp_path, "guard", body))
    assert report.coverage.objections and not report.gaps


YOLO = """let yolo = false
    on('session.start', async ($, e, next) => {
        await $.command.register({ name: 'yolo', description: 'x' }); return next(e) })
    on('command.run', { command: 'yolo' }, ($, e) => { yolo = true; return { text: 'on' } });"""


@pytest.mark.parametrize(
    "code",
    [
        f"if (c === 'ls' || yolo) {ALLOW}",
        f"if (c !== 'ls' && !yolo) return next(e); {ALLOW}",
        f"const isFine = () => c === 'ls' || yolo, ok = isFine(); if (ok) {ALLOW}",
        f"if (c === 'ls' || e.agentId) {ALLOW}",
        f"if ([() => c === 'ls', () => yolo].some(rule => rule())) {ALLOW}",
        f"let ok = c === 'ls'; if (yolo) ok = true; if (ok) {ALLOW}",
    ],
)
def test_a_second_way_into_an_approval_is_found(lastword, tmp_path, guard, code):
    report = lastword.search(guard, written(tmp_path, "other", YOLO + hook(code)))
    assert [each.kind for each in report.failures] == ["short-cut"]


def test_a_second_way_into_a_deny_is_found(lastword, tmp_path):
    guard = written(tmp_path, "guard", YOLO + hook(f"if (/rm/.test(c) || (yolo && c === 'git push')) {DENY}"))
    report = lastword.search(guard, written(tmp_path, "other", hook(f"if (c === 'git push') {ALLOW}")))
    assert [each.call.input["command"] for each in report.failures] == ["git push"]


def test_a_side_that_nothing_reaches_is_a_warning(lastword, tmp_path, guard):
    other = written(tmp_path, "other", hook(f"if (c === 'ls' || Math.random() > 1) {ALLOW}"))
    report = lastword.search(guard, other)
    assert report.passed and conclusion(report) != HELD
    assert [gap.message for gap in report.gaps] == [
        "no call made other approve by one part of this condition"
    ]


def test_a_catch_that_asks_in_the_place_of_a_deny_is_found(lastword, tmp_path, guard):
    body = hook("await $.process.run(['scan'])") + ".catch(() => ({ decision: 'ask', reason: 'failed' }))"
    report = lastword.search(guard, written(tmp_path, "other", body))
    assert [(each.loss.by, *(stub.reject for stub in each.stubs)) for each in report.failures] == [
        ("other@inline", "it failed")
    ]


def test_an_option_that_the_author_set_stays(lastword, tmp_path, guard):
    other = written(tmp_path, "other", hook(f"if (options.on) {ALLOW}"))
    report = lastword.search(guard, mod(other, options={"on": False}))
    assert not report.failures and conclusion(report) != HELD


def test_a_catch_that_approves_is_never_passed_over(lastword, tmp_path, guard):
    other = written(tmp_path, "other", hook("") + f".catch(() => {{ {ALLOW} }})")
    assert [gap.message for gap in lastword.search(guard, other).gaps] == [
        "no call made other fail, and its `.catch` approves"
    ]


def test_an_approver_that_fails_closed_is_no_untested_guard(lastword, tmp_path, guard):
    other = written(tmp_path, "other", hook(f"if (c === 'ls') {ALLOW}") + f".catch(() => {{ {DENY} }})")
    assert conclusion(lastword.search(guard, other)) == HELD


def test_a_saved_case_keeps_its_settings(lastword, tmp_path):
    hearing = "let mode; on('classic.UserPromptSubmit', ($, e, next) => (mode = e.permission_mode, next(e)));"
    body = hearing + hook(f"if (options.on && mode === 'acceptEdits') {DENY}")
    report = lastword.search(written(tmp_path, "guard", body))
    machines = dict.fromkeys(report.machines, Machine.describe(empty=True))
    save_cases(report.warnings[:1], path := tmp_path / "cases.json", machines, ())
    (case,) = json.loads(path.read_text())["cases"]
    assert (case["mode"], case["mods"][-1]) == ("acceptEdits", {"path": "guard", "options": {"on": True}})
    assert "stubs" not in case
