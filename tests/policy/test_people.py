import getpass
import json

import pytest

from authz.agents.claude.policies import load_policies
from authz.analysis.calls import bash
from authz.decision import Verdict
from authz.log import DecisionLog, log_folder
from authz.policy import SessionFacts
from authz.policy.accounts import own_account
from authz.policy.times import parse_moment
from chain.trace import Call
from tests.support.policies import FOLDERS, HOME, PROJECT, forbid, no_program, said, waive

LATE = 'context.now >= datetime("2030-01-01")'


@pytest.mark.parametrize(
    ("condition", "options", "expected"),
    [
        ('context.user == User::"ann"', [], "deny"),
        ('context.user == User::"ann"', ["--user", "bob", "--env", "USER=ann"], "allow"),
        ('context.user in Group::"staff" && context.user in Group::"ann"', [], "deny"),
        ('context.user in Group::"temps"', [], "allow"),
        ('context.user in Group::"temps"', ["--user", "bob"], "deny"),
        ('context.user in [Group::"a", Group::"b"]', ["--group", "b"], "deny"),
        ("context.ci", [], "allow"),
        ("context.ci", ["--env", "CI=true"], "deny"),
        ("context.ci", ["--env", "CI=false"], "allow"),
        (LATE, ["--now", "2030-01-01T00:00Z"], "deny"),
        (LATE, ["--now", "2030-01-01T00:30+01:00"], "allow"),
        ('context.now.toTime() > duration("18h")', ["--now", "2030-01-01T19:00"], "deny"),
    ],
)
def test_check_knows_who_and_when(site, capsys, monkeypatch, condition, options, expected):
    monkeypatch.setenv("CI", "1")
    site.write("/etc/passwd", f"ann:x:1:1::{HOME}:/bin/sh\nbob:x:2:2::/home/bob:/bin/sh\n")
    site.write("/etc/group", "ann:x:1:\nstaff:x:5:cy,ann\ntemps:x:6:bob\n")
    site.layer("user", forbid("run", condition))
    output = site.lastword(capsys, "check", "CI=1 ls", "--format", "json", *options)[1]
    assert json.loads(output)["verdict"] == expected


def test_the_account_is_not_taken_from_the_environment(monkeypatch):
    for name in ("LOGNAME", "USER", "LNAME", "USERNAME"):
        monkeypatch.delenv(name, raising=False)
    real = getpass.getuser()
    monkeypatch.setenv("USER", "someone-else")
    assert own_account().name == real


def test_a_projects_settings_cannot_pass_for_ci(site):
    site.write(f"{PROJECT}/.claude/settings.json", '{"env": {"CI": "1"}}')
    assert said(site.load(forbid("run", "!context.ci"), env={"CI": "1"}).votes(bash("ls"))) == {"p": "deny"}


@pytest.mark.parametrize(
    ("user", "until", "now", "expected"),
    [
        ("dev", "2030-01-01", "2030-01-01T23:59:59", "allow"),
        ("dev", "2030-01-01", "2030-01-02", "deny"),
        ("dev", "2030-01-01T12:00:00+02:00", "2030-01-01T10:00", "deny"),
        ("dev", "2030-01-01T12:00:00", "2030-01-01T11:59", "allow"),
        ("ann", "9999-12-31", "2030-01-01", "deny"),
    ],
)
def test_a_waiver_is_for_one_account_until_its_end(site, user, until, now, expected):
    site.layer("managed", no_program("npm"), waive("no-npm", user=user) + f"until = {until}\n")
    assert said(site.load().votes(bash("npm i"), SessionFacts(time=parse_moment(now)))) == {
        "no-npm": expected
    }


def test_policy_check_names_a_waiver_that_ran_out(site, capsys):
    site.layer("user", toml=waive("force-push") + "until = 2020-01-01\n")
    status, output, _ = site.lastword(capsys, "policy", "check")
    assert (status, "ran out at 2020-01-02T00:00:00Z" in output) == (1, True)


def test_replay_judges_a_call_at_its_own_time(site, capsys):
    site.layer("user", forbid("run", LATE))
    message = {"content": [{"type": "tool_use", "name": "Bash", "input": {"command": "ls"}}]}
    lines = (
        {"type": "assistant", "timestamp": f"{year}-06-01T00:00:00.000Z", "message": message}
        for year in (2029, 2031, 2029)
    )
    file = site.write("/t.jsonl", "".join(json.dumps(line) + "\n" for line in lines))
    verdicts = json.loads(site.lastword(capsys, "replay", file, "--format", "json")[1])["verdicts"]
    assert (verdicts["allow"], verdicts["deny"]) == (2, 1)


def test_an_observed_policy_stops_nothing_and_only_its_owner_can_say_so(site):
    site.layer("managed", no_program("a", "@observe") + no_program("b"), 'observe = ["force-push"]')
    site.layer("user", toml='observe = ["no-b"]')
    votes = site.load(baseline=True).votes(bash("a; b; git push -f"))
    assert said(votes) == {"no-a": "allow", "no-b": "deny", "force-push": "allow"}
    assert votes[0].reason == "observed: it would deny. Do not."


def test_a_decision_becomes_a_waiver_for_that_call_alone(site, capsys):
    texts = no_program("ship") + forbid("write", name="w") + forbid("fetch", name="f")
    site.layer("managed", texts, 'contact = "#security"')
    call = bash("ship 'é \"😀\"' > out.txt; curl https://a.example/")
    votes = site.load().votes(call)
    assert "`lastword log --waiver` prints to #security." in votes[0].reason
    log = DecisionLog(site.path(log_folder(f"{HOME}/.claude")))
    log.record(call, Verdict("deny", tuple(votes)), revision="", user="dev", project=PROJECT, cwd=PROJECT)
    log.record(bash("ls"), Verdict("allow", ()), revision="")
    status, output, _ = site.lastword(capsys, "log", "--waiver")
    assert status == 0
    site.write(f"{FOLDERS['managed']}/policies.toml", output)
    policies = site.load()
    assert set(said(policies.votes(call)).values()) == {"allow"}
    other = policies.votes(bash("ship all > b.txt; curl https://b.example/"))
    later = policies.votes(call, SessionFacts(time=policies.now() + 7201))
    site.path("/home/ann").mkdir()
    another = load_policies(site.machine(home="/home/ann"), baseline=False).votes(call)
    assert [[vote.decision for vote in each] for each in (other, later, another)] == [["deny"] * 3] * 3


@pytest.mark.parametrize(
    ("condition", "expected"),
    [
        ('resource.matches.contains("rival")', True),
        ('resource.matches.contains("rival:mail.to")', True),
        ('resource.matches.contains("rival:mail.subject")', False),
        ('resource.mismatches.contains("rival:mail.to")', True),
        ('resource.mismatches.contains("rival:absent")', False),
        ('resource.matches.contains("slow")', False),
        ('resource.fields.contains("mail.to.at=b@ours.example")', True),
        ('resource.hasTag("mail.to.1.at") && resource.getTag("mail.to.1.at") like "*@Rival*"', True),
        ('resource.hasTag("lower:mail.to") && resource.getTag("lower:mail.to") like "*@rival*"', True),
        ('resource.hasTag("mail.to.2")', False),
    ],
)
def test_patterns_and_nested_input(site, condition, expected):
    site.layer(
        "managed", forbid("call", condition), "[patterns]\nrival = '@rival\\.example$'\nslow = '(a+)+$'"
    )
    site.layer(
        "user", forbid("call", 'resource.matches.contains("slow") && false', "u"), "patterns.slow = '.'"
    )
    mail = {"to": [{"at": "b@ours.example"}, {"at": "a@Rival.Example"}], "subject": "a" * 100_000 + "\ud800"}
    assert said(site.load().votes(Call("mcp__mail__send", {"mail": mail}))) == (
        {"p": "deny"} if expected else {}
    )


@pytest.mark.parametrize(
    ("toml", "file"), [("patterns.x = '(?=a)'", "policies.toml:1"), ("", "rules.cedar:1")]
)
def test_a_bad_or_missing_pattern_names_its_file_and_never_passes(site, toml, file):
    site.layer("user", forbid("run", 'resource.matches.contains("x")'), toml)
    (vote,) = load_policies(site.machine(), keep_broken=True).votes(bash("ls"))
    assert (vote.decision, file in vote.reason) == ("ask", True)


@pytest.mark.parametrize("field", ["operand", "targets"])
def test_a_pattern_on_a_field_that_it_would_never_see_is_refused(site, capsys, field):
    site.layer("user", forbid("run", f'resource.matches.contains("x:{field}")'), "patterns.x = 'a'")
    status, _, error = site.lastword(capsys, "policy", "check")
    assert (status, f"cannot be tried on `{field}`" in error) == (2, True)


def test_examples_can_say_who_and_when(site, capsys):
    condition = f'context.user in Group::"temps" && context.user != User::"ann" && context.ci && {LATE}'
    scene = "groups=ops,temps ci=true now=2031-01-01"
    notes = f'@observe @match("[{scene}] ls") @no_match("ls\\n[{scene} user=ann] ls")'
    site.layer("user", forbid("run", condition, notes=notes))
    assert site.lastword(capsys, "policy", "check", "--no-baseline")[0] == 0
