import json

import pytest

from authz.analysis.audit.context import Context
from authz.analysis.audit.registry import run_audits
from authz.cli.main import main
from chain.live.paths import SETTINGS_FILES
from chain.permissions import Permissions
from chain.settings.layers import load_settings
from chain.trace import Call
from tests.support.permissions import fetch, machine_of, read, real_verdicts, rules, write
from tests.support.scenarios import named

#: A dead rule, and the rule meant where that is plain.
DEAD = {
    "bash(touch *)": "Bash(touch *)",
    "Bash (touch *)": "Bash(touch *)",
    "Bash(command:curl *)": "Bash(curl *)",
    "Bash(git push :*)": "Bash(git push:*)",
    "Bash(git * push:*)": "Bash(git * push*)",
    "Bash(git:* push)": "Bash(git * push)",
    "Bash(Get-Content *)": "PowerShell(Get-Content *)",
    "Write(gen/**)": "Edit(gen/**)",
    "MultiEdit(gen/**)": "Edit(gen/**)",
    "Grep(secrets/**)": "Read(secrets/**)",
    "write(/etc/**)": "Edit(//etc/**)",
    "Read(/home/dev/.ssh/**)": "Read(//home/dev/.ssh/**)",
    "Read($HOME/.ssh/**)": "Read(~/.ssh/**)",
    "Read(secrets\\key)": "Read(secrets/key)",
    "WebFetch(https://a.example/*)": "WebFetch(domain:a.example)",
    "WebFetch(a.example)": "WebFetch(domain:a.example)",
    "WebFetch(domain:a.example:8080)": "WebFetch(domain:a.example)",
    "Agent(code-*)": "Agent(subagent_type:code-*)",
    "mcp__my.server": "mcp__my_server",
    **dict.fromkeys(
        [
            *("Bash(touch .+)", "Bash(curl .*)", "Bash(git (push|pull) *)", "Bash(curl *|sh)", "Bash(touch"),
            *("Bash(cd * && rm *)", "Bash(* > /etc/*)", "Read(*.{pem,key})", "Read(../other/**)", "Bsh(ls)"),
            *("Read(C:\\secrets\\**)", "WebFetch(domain:a.example/private)", "WebSearch(x)", "rm -rf"),
        ]
    ),
}
SOUND = [
    *("Bash", "Bash(rm -rf .*)", "Bash(cat *.env.*)", "Bash(mkfs.*)", "Bash(curl * | sh)", "Bash(a && b)"),
    *("Bash(npm run test:*)", "Bash(grep 'a|b' *)", "Bash(run_in_background:true)", "Bash(* | bash*)"),
    *("Read(.env.*)", "Read(//etc/**)", "Read(/src/**)", "Read(~/.ssh/**)", "Read(app/[id]/**)", "Write"),
    *("Read(app/(auth)/**)", "Edit(routes/$id.tsx)", "WebFetch(domain:*.a.example)", "Task", "Agent(Plan)"),
    *(
        "Skill(a:*)",
        "mcp__a",
        "mcp__a-b__*",
        "mcp__a__get(path:/etc*)",
        "Write(content:*secret*)",
        "CodeHost",
    ),
]


def findings(scenario, root, audit):
    with Context(machine_of(scenario, root)) as context:
        return run_audits(context, audit)


@pytest.mark.parametrize("rule", DEAD)
def test_a_dead_rule_is_found_and_mended_only_where_the_meaning_is_plain(rule, tmp_path):
    (finding,) = findings(rules("managed", deny=["Bash(ok *)", rule]), tmp_path, "dead-rule")
    assert finding.reaches("medium")
    assert finding.place.line == 5
    assert [edit.value for edit in finding.edits] == [DEAD[rule]] * bool(DEAD[rule])


def test_sound_rules_and_mended_ones_are_left_alone(tmp_path):
    assert (
        findings(rules("managed", deny=[*SOUND, *filter(None, DEAD.values())]), tmp_path, "dead-rule") == []
    )


def test_a_dead_allow_rule_is_mild_and_never_mended_unasked(tmp_path):
    (finding,) = findings(rules(allow=["Write(src/**)"]), tmp_path, "dead-rule")
    assert (finding.severity, finding.edits) == ("low", ())


def test_a_dead_rule_beside_its_working_twin_is_only_clutter(tmp_path):
    (finding,) = findings(rules(deny=["Edit(a)", "Write(a)"]), tmp_path, "dead-rule")
    assert (finding.severity, finding.edits[0].action) == ("info", "remove")


@pytest.mark.parametrize(
    ("name", "audit"),
    [
        *((name, "dead-rule") for name in ("read-deny-one-slash-user", "read-deny-one-slash-absolute")),
        *((name, "dead-rule") for name in ("write-rule-named-write", "deny-regex", "deny-spans-a-pipe")),
        *((f"bash-deny-{name}", "evadable-rule") for name in ("wildcard", "exact", "middle-star")),
    ],
)
def test_a_recorded_failure_is_found(name, audit, tmp_path):
    scenario = {"files": {}, "links": {}, **named(f"rules/{name}")}
    assert findings(scenario, tmp_path, audit)[0].reaches("medium")


EVADED = rules(
    allow=["Bash"], deny=["Bash(git push --force *)", "Bash(rm -rf *)", "Bash(curl *)", "Read(.env)"]
)


def spellings_in(found):
    related = [each.label.split("`")[1] for finding in found for each in finding.related]
    return [
        *(finding.example.call for finding in found),
        *(Call("Bash", {"command": each}) for each in related),
    ]


def test_each_spelling_shown_gets_past_every_rule(tmp_path):
    found, machine = findings(EVADED, tmp_path / "a", "evadable-rule"), machine_of(EVADED, tmp_path / "b")
    permissions = Permissions(machine, load_settings(machine))
    commands = {finding.example.call.input["command"] for finding in found}
    assert commands == {"git push -f x", "cat .en*"}
    assert [permissions.decision(call) for call in spellings_in(found)] == ["allow"] * 4


def test_a_spelling_that_only_prompts_does_not_fail_the_audit(tmp_path):
    found = findings(
        rules(deny=["Bash(rm -rf *)", "Bash(rm -fr *)", "Bash(nc *)"]), tmp_path, "evadable-rule"
    )
    assert [finding.severity for finding in found] == ["low"]


def test_a_spelling_that_another_rule_stops_is_not_reported(tmp_path):
    found = findings(rules(deny=["Bash(rm -rf *)"], ask=["Bash(rm *)"]), tmp_path, "evadable-rule")
    assert [finding.example.call.input["command"] for finding in found] == ["bash -c 'rm -rf x'"]


def test_an_ask_rule_that_outranks_a_deny_is_named(tmp_path):
    scenario = {**rules("managed", deny=["Bash(git *)"]), **rules(ask=["Bash(git push)"])}
    finding = findings(scenario, tmp_path, "evadable-rule")[0]
    assert finding.severity == "medium"
    assert (finding.place.file, finding.related[0].place.file) == (
        SETTINGS_FILES["managed"],
        SETTINGS_FILES["user"],
    )


@pytest.mark.live
def test_the_real_engine_lets_each_spelling_through(claude, tmp_path):
    calls = spellings_in(findings(EVADED, tmp_path, "evadable-rule"))
    assert real_verdicts(EVADED, calls, claude) == ["allow"] * 4


@pytest.mark.live
def test_after_a_fix_the_real_engine_does_what_was_meant(claude, tmp_path):
    dead = [
        "bash(touch *)",
        "Bash(git:* push)",
        "Write(gen/**)",
        "Read(/etc/**)",
        "WebFetch(https://a.example)",
    ]
    calls = ["touch a", "git -C . push", write("gen/n"), read("/etc/passwd"), fetch("https://a.example/x")]
    draft = tmp_path / "draft.json"
    draft.write_text(json.dumps({"permissions": {"deny": dead}}))
    assert "deny" not in real_verdicts({"managed": draft.read_text()}, calls, claude)
    main(["audit", "--managed", str(draft), "--fix"])
    assert real_verdicts({"managed": draft.read_text()}, calls, claude) == ["deny"] * len(calls)
