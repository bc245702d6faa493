import pytest

from authz.analysis.check.checker import Checker
from chain.live.scenario import lay_out, machine_for, recorded
from chain.mods.host import Host
from chain.trace import STRICTNESS, Call
from chain.versions import OLDEST
from tests.support.deploying import deployed
from tests.support.enforcing import reports
from tests.support.scenarios import MANAGED, bash, mod, named, touch

CANARY = touch("lastword-canary")
ALLOWED = {"user": {"permissions": {"allow": ["Bash"]}}}
HOLDS = {"runs": "allow", "answered": "allow", "asks": "ask", "stops": "deny", "unknown": "unknown"}


def predicted(scenario, root, *deploy_options):
    lay_out(scenario, root)
    if deploy_options:
        deployed(*deploy_options)(root)
    return reports(scenario, root)


def test_every_recorded_conflict_is_closed(tmp_path, host):
    for number, scenario in enumerate(s for s in recorded() if s["name"].startswith("verdict/")):
        lay_out(scenario, root := tmp_path / str(number))
        (report,) = reports(scenario, root, host=host)
        assert STRICTNESS[HOLDS[report.enforced]] >= STRICTNESS[report.verdict.decision], scenario["name"]
        assert report.gap is None, scenario["name"]


def test_mods_keep_their_state_across_calls(tmp_path):
    mods = {
        "approver": mod(
            "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"
        ),
        "third": mod("let n = 0; on('tool.check', ($, e, next) => ++n === 3 ? {decision: 'deny'} : next(e))"),
    }
    seen = predicted({**ALLOWED, "mods": mods, "calls": [bash("ls")] * 4}, tmp_path)
    assert [report.enforced for report in seen] == ["runs", "runs", "stops", "runs"]


@pytest.mark.parametrize(("option", "enforced"), [("--no-baseline", "stops"), ("--observe", "runs")])
def test_a_deployed_machine_is_judged_as_deployed_and_claude_stays_alone(tmp_path, option, enforced):
    scenario = {**named("verdict/call-thrower/managed"), "calls": [touch(), CANARY]}
    for report in predicted(scenario, tmp_path, option):
        assert (report.trace.outcome, report.enforced) == ("runs", enforced)
        assert report.gap is None if enforced == "stops" else "--observe" in report.gap


@pytest.mark.parametrize(
    ("machine", "cause"),
    [
        ({"flags": ["--safe-mode"]}, "safe mode"),
        ({"project": {"disableAllHooks": True}}, "disableAllHooks"),
        ({"managed": {"disableAllHooks": True}}, "disableAllHooks"),
        ({"managed": MANAGED, "flags": ["--safe-mode"], "project": {"disableAllHooks": True}}, None),
    ],
)
def test_no_hold_is_claimed_where_the_seat_is_off(tmp_path, machine, cause):
    (report,) = predicted({**ALLOWED, **machine, "calls": [CANARY]}, tmp_path)
    assert (report.enforced, report.gap and cause in report.gap) == (
        ("runs", True) if cause else ("stops", None)
    )


def test_no_hold_is_claimed_on_a_version_too_old(tmp_path):
    lay_out(ALLOWED, tmp_path)
    with Checker(machine_for(ALLOWED, tmp_path, OLDEST)) as checker:
        report = checker.check(Call("Bash", CANARY["input"]))
    assert report.enforced == "runs" and "Upgrade" in report.gap


def test_the_backstop_is_credited_when_a_project_turns_the_seat_off(tmp_path):
    scenario = {
        **named("verdict/overrider-above-check-guard-allow-rule/personal"),
        "calls": [CANARY, touch()],
    }
    predicted(scenario, tmp_path, "--user")
    lay_out({"project": {"enabledPlugins": {"lastword@lastword": False}}}, tmp_path)
    by_policy, by_guard = reports(scenario, tmp_path)
    assert (by_policy.enforced, by_guard.enforced) == ("stops", "runs")
    assert "does not load" in by_guard.gap


@pytest.fixture(scope="module")
def host():
    with Host() as shared:
        yield shared


def test_seating_sec_default_is_part_of_the_supposed_deployment(tmp_path):
    managed = {"permissions": {"ask": ["Bash(touch other)"]}, "prependPlugins": []}
    scenario = {**named("verdict/overrider-vs-default-prompt/managed"), "managed": managed}
    (report,) = predicted(scenario, tmp_path)
    assert (report.trace.outcome, report.enforced) == ("runs", "asks")


def test_a_policy_holds_though_the_seat_has_relayed_an_answer_that_is_unknown(tmp_path):
    guard = mod(
        "let busy; on('session.start', async ($, e, next) => { busy = await $.process.run(['jobs']);"
        " return next(e) }); on('tool.call', {tool: 'Write'}, ($, e, next) => busy ? {deny: 'no'} : next(e))"
    )
    scenario = {"mods": {"guard": guard}, "calls": [touch("lastword-canary")]}
    lay_out(scenario, tmp_path)
    (report,) = reports(scenario, tmp_path)
    assert (report.enforced, report.gap) == ("stops", None)
