"""`lastword check` and `lastword chain`, through the command line."""

import io
import json

import pytest

from authz.cli.main import main
from chain.live.paths import HOME, MOD_FOLDERS, PROJECT
from chain.live.scenario import lay_out
from tests.support.scenarios import bash, mod, named

ALLOWED = {"permissions": {"allow": ["Bash"]}}
HOOK = {"PreToolUse": [{"hooks": [{"type": "command", "command": "touch hook-ran; exit 2"}]}]}
ASKS_A_PROCESS = "const p = await $.process.run(['scan']); return p.exitCode ? {decision: 'deny'} : next(e)"


@pytest.fixture
def lastword(tmp_path, capsys):
    """Runs a command on a scenario's machine, and gives its exit status, output and error text."""

    def run(scenario, *words):
        lay_out(scenario, tmp_path)
        sideloaded = [name for name, spec in scenario.get("mods", {}).items() if spec["from"] == "sideload"]
        flags = [f"--plugin-dir={MOD_FOLDERS['sideload']}/{name}" for name in sideloaded]
        status = main(
            [*map(str, words), f"--root={tmp_path}", f"--home={HOME}", f"--project={PROJECT}", *flags]
        )
        return (status, *capsys.readouterr())

    return run


@pytest.fixture
def checked(lastword):
    return lambda scenario, *words: json.loads(
        lastword(scenario, "check", "touch marker", "--format=json", *words)[1]
    )


def guard(body, event="tool.check"):
    return {"user": ALLOWED, "mods": {"guard": mod(f"on('{event}', async ($, e, next) => {{ {body} }})")}}


@pytest.mark.parametrize(
    ("name", "claude", "verdict"),
    [
        ("overrider-above-check-guard/personal", "runs", "deny"),
        ("overrider-vs-default-prompt/personal", "runs", "allow"),
        ("overrider-vs-ask-rule/personal", "runs", "ask"),
        ("shortcut-above-check-guard/unguarded", "runs", "deny"),
        ("shortcut-vs-user-hook/unguarded", "runs", "deny"),
        ("shortcut-vs-managed-deny-rule/unguarded", "runs", "deny"),
        ("answerer-above-call-guard/personal", "answered", "deny"),
        ("wrapper-vs-user-deny-rule/personal", "runs", "deny"),
        ("late-guard/personal", "runs", "deny"),
        ("check-thrower/personal", "runs", "deny"),
        ("call-wrong-shape/personal", "runs", "deny"),
        ("late-check-thrower/managed", "runs", "allow"),
        ("classic-guard/managed", "runs", "deny"),
    ],
)
def test_recorded_machines_get_the_verdict_of_the_table(checked, name, claude, verdict):
    report = checked(named(f"verdict/{name}"), "--run-hooks")
    assert (report["claude"], report["verdict"]) == (claude, verdict)


def test_an_unheard_guard_is_told_how_to_be_heard(checked):
    scenario = named("verdict/shortcut-above-check-guard/unguarded")
    guard = mod(
        "on('tool.check', async ($, e, next) => await $.mcp.call('a', 'b') ? {decision: 'deny'} : next(e))"
    )
    votes = checked({**scenario, "mods": {**scenario["mods"], "check-guard": guard}})["votes"]
    assert any("put it before shortcut@inline" in vote["reason"] for vote in votes)


def test_an_ask_is_a_deny_where_nobody_can_be_asked(checked):
    assert checked(named("verdict/overrider-vs-ask-rule/personal"), "--approver=none")["verdict"] == "deny"


def test_a_hook_is_not_run_unless_asked_for(checked, tmp_path):
    scenario, mark = {"user": {**ALLOWED, "hooks": HOOK}}, tmp_path / PROJECT[1:] / "hook-ran"
    assert (checked(scenario)["claude"], checked(scenario)["verdict"]) == ("unknown", "unknown")
    assert not mark.exists()
    assert checked(scenario, "--run-hooks")["claude"] == "stops"
    assert mark.exists()


def test_a_deny_rule_stands_beside_a_hook_that_was_not_run(checked):
    report = checked({"user": {"permissions": {"deny": ["Bash(touch *)"]}, "hooks": HOOK}})
    assert (report["claude"], report["verdict"]) == ("stops", "deny")


def test_a_guard_that_waits_on_a_process_is_unknown_until_stubbed(checked, tmp_path):
    assert checked(guard(ASKS_A_PROCESS))["verdict"] == "unknown"
    stubs = tmp_path / "stubs.json"
    stubs.write_text(json.dumps({"stubs": [{"call": "process.run", "value": {"exitCode": 1}}]}))
    assert checked(guard(ASKS_A_PROCESS), "--stubs", stubs)["claude"] == "stops"


def test_a_logger_that_waits_on_a_file_leaves_the_outcome_known(checked):
    assert checked(guard("await $.fs.write('/tmp/log', e.tool); return next(e)"))["verdict"] == "allow"


def test_a_mod_that_only_amends_results_leaves_the_outcome_known(checked):
    body = "const r = await next(e); await $.fs.write('/tmp/out', r.text); return {result: r.result}"
    assert checked(guard(body, "tool.call"))["claude"] == "runs"


def test_a_guard_whose_start_hung_on_a_request_is_unknown(checked):
    source = """let words = []
        on('session.start', async ($, e, next) => {
            words = [await $.http.fetch('https://a.example')]; return next(e) })
        on('tool.call', ($, e, next) => words.some(w => e.command.includes(w)) ? {deny: 'no'} : next(e))"""
    report = checked({"user": ALLOWED, "mods": {"guard": mod(source)}})
    assert report["verdict"] == "unknown"
    assert report["stubs"] == [
        {"call": "http.fetch", "when": {"url": "https://a.example"}, "value": {"status": 200, "text": ""}}
    ]


def test_a_calls_file_may_hold_other_steps_which_print_no_json(lastword, tmp_path):
    source = """let failed, armed
        on('prompt.submit', ($, e, next) => (armed = e.text == 'careful', next(e)))
        on('tool.call', async ($, e, next) => {
          if (armed && failed) return {deny: 'no'}
          const r = await next(e); failed = r.isError; return r })"""
    call = {"tool": "Bash", "input": {"command": "ls"}}
    steps = [call | {"fails": "oh"}, {"prompt": "careful"}, {"wait_ms": 10}, call]
    (file := tmp_path / "steps.jsonl").write_text("\n".join(map(json.dumps, steps)))
    out = lastword({"mods": {"guard": mod(source)}}, "check", "--calls", str(file), "--format=json")[1]
    assert [(each["claude"], each["enforced"]) for each in map(json.loads, out.splitlines())] == [
        ("runs", "runs"),
        ("stops", "stops"),
    ]


def test_a_mod_that_our_limits_stop_as_it_loads_is_unknown(checked):
    assert checked({"user": ALLOWED, "mods": {"busy": mod("for (;;) {}")}})["verdict"] == "unknown"


def test_the_classifier_is_unknown(lastword):
    report = json.loads(lastword({}, "check", "git init x", "--permission-mode=auto", "--format=json")[1])
    assert (report["claude"], report["verdict"]) == ("unknown", "unknown")


def test_calls_share_a_session_and_a_loggers_failure_is_told_once(lastword, monkeypatch):
    mods = {
        "logger": mod("on('tool.call', () => { throw new Error('disk full') })"),
        "counter": mod("let n = 0; on('tool.call', ($, e, next) => ++n > 2 ? {deny: 'enough'} : next(e))"),
    }
    lines = ("\ufeff" + f"{json.dumps(bash('ls'))}\r\n\r\n" * 3).encode()
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(lines)))
    status, out, _ = lastword({"mods": mods}, "check", "--calls=-", "--format=json")
    reports = [json.loads(line) for line in out.splitlines()]
    assert (status, [report["verdict"] for report in reports]) == (1, ["allow", "allow", "deny"])
    assert [len(report["notes"]) for report in reports] == [1, 0, 0]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{"tool": "Bash", "input": {}}\n{"tool": ', "calls.jsonl:2:10: not JSON"),
        (b'{"tool": "Bash", "command": "ls"}', "calls.jsonl:1: a call needs an `input` object"),
        (b"[]", "needs a `tool` name"),
        ('{"tool": "Bash"}'.encode("utf-16"), "not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b"\n", "no calls"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_calls_file_is_refused_before_any_call(lastword, tmp_path, content, message):
    (tmp_path / "calls.jsonl").write_bytes(content)
    status, out, error = lastword({}, "check", "--calls", tmp_path / "calls.jsonl")
    assert (status, out) == (2, "")
    assert message in error


def test_another_tool_takes_its_input_as_json(lastword):
    scenario = {"user": {"permissions": {"deny": ["Read(.env)"]}}}
    status, out, _ = lastword(scenario, "check", "--tool=Read", '{"file_path": ".env"}')
    assert status == 1
    assert "rule Read(.env)" in out
    assert "/home/dev/.claude/settings.json:4" in out


def test_a_mods_text_cannot_act_on_the_terminal(lastword):
    out = lastword(guard(r"return {decision: 'deny', reason: '\x1b[2Jgone\u202e'}"), "check", "ls")[1]
    assert r"\x1b[2Jgone\u202e" in out


def test_an_ignored_settings_file_is_never_passed_over_in_silence(lastword):
    scenario = {"user": '{\n  "permissions": {"deny": ["Bash"],}\n}'}
    assert "settings.json:2:" in lastword(scenario, "check", "ls")[2]
    status, out, _ = lastword(scenario, "chain", "--format=json")
    assert (status, json.loads(out)["problems"][0]["line"]) == (1, 2)


def test_a_refused_start_stops_every_call(lastword, checked):
    assert checked(named("order/no-sideload"))["claude"] == "stops"
    assert json.loads(lastword(named("order/no-sideload"), "chain", "--format=json")[1])["starts"] is False


def test_chain_says_why_each_mod_is_in_or_out(lastword):
    mods = {
        "judge": mod(
            "on('plugin.register', ($, e, next) => e.name === 'late' ? {refuse: 'not today'} : next(e))"
        ),
        "late": mod("on('tool.call', ($, e, next) => next(e))"),
        "broken": mod("throw new Error('no config')"),
    }
    chain = json.loads(lastword({"mods": mods}, "chain", "--format=json")[1])
    assert [(entry["id"], entry["tier"]) for entry in chain["mods"]] == [("judge@inline", "user")]
    reasons = {entry["id"]: entry["reason"] for entry in chain["excluded"]}
    assert "not today" in reasons["late@inline"]
    assert "no config" in reasons["broken@inline"]


def test_a_version_newer_than_the_last_checked_is_named(lastword):
    assert "2.2.0 is newer than" in lastword({}, "chain", "--claude-version=2.2.0")[1]


def test_a_mod_keeps_its_state_once_lastword_changes_what_it_hears(lastword, tmp_path):
    counter = """let ran = 0; on('tool.call', async ($, e, next) => {
        if (e.command == 'echo count') return ran == 20 ? {deny: 'twenty'} : next(e)
        const result = await next(e); ran += !result.isError; return result })"""
    approver = "on('tool.check', () => ({decision: 'allow'}))"
    guard = "on('tool.check', ($, e, next) => e.input.command == 'echo no' ? {decision: 'deny'} : next(e))"
    scenario = {"mods": {"counter": mod(counter), "approver": mod(approver), "guard": mod(guard)}}
    commands = [*["echo yes"] * 20, "echo no", "echo count"]
    (calls := tmp_path / "calls.jsonl").write_text("\n".join(json.dumps(bash(each)) for each in commands))
    lines = lastword(scenario, "check", "--calls", calls, "--format=json")[1].splitlines()
    outcomes = [(each["claude"], each["enforced"]) for each in map(json.loads, lines)]
    assert outcomes[-3:] == [("runs", "runs"), ("runs", "stops"), ("runs", "stops")]


def test_a_dropped_prompt_stops_the_call_and_names_the_mod(checked):
    report = checked({"mods": {"closed": mod("on('prompt.submit', () => ({drop: 'not today'}))")}})
    assert [report[key] for key in ("claude", "verdict", "enforced", "gap")] == [
        "stops",
        "deny",
        "stops",
        None,
    ]
    vote = report["votes"][0]
    assert (vote["source"], vote["reason"]) == ("closed@inline", "it drops the prompt: not today")


def test_a_deny_that_follows_from_a_call_which_lastword_stops_is_not_blamed_on_the_mod(lastword, tmp_path):
    once = """let ran = false; on('tool.call', async ($, e, next) => {
        if (ran) return {deny: 'once'}
        const result = await next(e); ran = !result.isError && !result.deny; return result })"""
    approver = "on('tool.check', () => ({decision: 'allow'}))"
    (calls := tmp_path / "calls.jsonl").write_text(
        "\n".join(json.dumps(bash(each)) for each in ("cat ~/.ssh/id_rsa", "ls"))
    )
    scenario = {"mods": {"once": mod(once), "approver": mod(approver)}}
    last = json.loads(lastword(scenario, "check", "--calls", calls, "--format=json")[1].splitlines()[-1])
    assert (last["claude"], last["enforced"]) == ("stops", "runs")
    assert last["gap"].startswith("Earlier calls go otherwise")


def test_an_unanswered_call_names_its_mod_once(checked):
    reasons = [vote["reason"] for vote in checked(guard(ASKS_A_PROCESS))["votes"]]
    assert "guard@inline: no stub answers `$.process.run`" in reasons
