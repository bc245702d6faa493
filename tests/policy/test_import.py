"""`policy import`: each policy stops at least what its rule stops."""

import json
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from authz.agents.claude.policies import load_policies
from authz.cli.main import main
from authz.decision import strictest
from chain.permissions import Permissions
from chain.permissions.bash.operands import TAKING_PATHS
from chain.settings.layers import load_settings
from chain.trace import STRICTNESS, Call, Effect
from tests.permissions import generated
from tests.support.permissions import as_call, fetch, machine_of, read, real_verdicts, rules, write
from tests.support.policies import HOME, PROJECT, said

RULES = [
    *(rule for rule in generated.RULES if not rule.startswith("Write(")),
    *("Bash(rm -f *)", "Bash(foo * b)", "Bash(*.env*)", "Bash(foo * | cat)", "Bash(git * a)", "Bash(sudo:*)"),
    *("Bash(/bin/foo *)", "Bash(git push)", "Read(s?b/[w-y])", "Read(/away/**)", "Edit(/away/*)"),
    *("Read(sub/**/x)", "Read(*)", "Edit(.git/**)", "mcp__db", "mcp__*", "mcp__db__query(sql:drop*)"),
    *("Agent(Plan)", "Agent(model:opus)", "Skill(ops:*)", "Skill(deploy)", "Bash(run_in_background:true)"),
]
AGENT = {"description": "d", "prompt": "p"}
OTHERS = [
    *(f"{name} {script}secrets/key" for name in sorted(TAKING_PATHS) for script in ("", "x ")),
    *(
        "git diff .env",
        "cd secrets",
        "cd ./sub && cat .env",
        "mv .env b",
        "cp .env b",
        "cp a.txt gen",
        "ls away/",
    ),
    *("git $X push", "/usr/bin/git push $X", "git.exe push", "echo a | xargs foo a", "foo $X b", "rm -f a"),
    *("foo x|cat", "foo x | cat 2>&1", "foo  x  |  cat", "git log | foo a", "X=.env foo", "/bin/foo $X b"),
    *(Call("mcp__db__query", {"sql": sql}) for sql in ("drop x", " drop x")),
    *(Call("Agent", {**AGENT, "subagent_type": kind, "model": "opus"}) for kind in ("Plan", "plan")),
    *(Call("Skill", {"skill": name}) for name in ("/deploy", "deploy ", "ops:a")),
    Call("Bash", {"command": "ls", "run_in_background": True}),
    Call("Edit", {"file_path": "a.txt", "old_string": "a", "new_string": "b"}),
    Call("NotebookEdit", {"notebook_path": "gen/a.ipynb", "new_source": ""}),
]


def imported(scenario, root, capsys):
    """The scenario's machine, and the policies for its rules."""
    machine = machine_of(scenario, root)
    status = main(["policy", "import", f"--root={root}", f"--home={HOME}", f"--project={PROJECT}"])
    cedar, error = capsys.readouterr()
    assert status == 0, error
    (root / "imported.cedar").write_text(cedar)
    return machine, load_policies(machine, [root / "imported.cedar"], baseline=False)


def stops(policies, call):
    return strictest(
        vote for vote in policies.votes(as_call(call)) if vote.source.startswith(("deny", "ask"))
    )


@pytest.mark.parametrize("rule", RULES)
def test_a_policy_stops_all_that_its_rule_stops(rule, tmp_path, capsys):
    machine, policies = imported(rules("project", deny=[rule]), tmp_path, capsys)
    permissions = Permissions(machine, load_settings(machine))

    def is_denied(call):
        found = (permissions.removes(call.tool), permissions.fails(call), *permissions.check(call).rulings)
        # Claude Code also judges a path as if the `cd` before it had failed, when the command would not run.
        is_supposed = call.input.get("command", "").startswith("cd sub &&") and not rule.startswith("Bash")
        return not is_supposed and any(ruling and ruling.kind == "rule" for ruling in found)

    calls = [*generated.calls(random.Random(rule), 300), *map(as_call, OTHERS)]
    denied = list(filter(is_denied, calls))
    assert denied
    missed = [call.input for call in denied if stops(policies, call) != "deny"]
    assert not missed, str(missed)


@pytest.mark.live
def test_the_policies_stop_all_that_the_real_engine_stops(claude, tmp_path, capsys):
    scenario = {
        "mode": "bypassPermissions",
        **rules(
            deny=["Bash(git push *)", "Bash(foo * b)", "Read(.env)", "Read(secrets/**)", "Edit(gen/**)"],
            ask=["Bash(rm:*)", "Edit(*.txt)", "WebFetch(domain:*.a.example)", "Bash(foo * | cat)"],
        ),
    }
    _, policies = imported(scenario, tmp_path, capsys)
    calls = [
        *generated.calls(random.Random(1), 400),
        *(as_call(each) for each in OTHERS if type(each) is str),
    ]
    # Claude Code also asks about a few commands by itself.
    without = real_verdicts({"mode": "bypassPermissions"}, calls, claude)
    seen = zip(calls, real_verdicts(scenario, calls, claude), without, strict=True)
    stopped = [(call, verdict) for call, verdict, anyway in seen if verdict != anyway]
    stopped = [each for each in stopped if not each[0].input.get("command", "").startswith("cd sub &&")]
    assert len(stopped) > 100
    assert [each for each in stopped if STRICTNESS[stops(policies, each[0])] < STRICTNESS[each[1]]] == []


@pytest.mark.parametrize(
    ("deny", "stopped", "passed"),
    [
        (["Bash(rm -rf *)"], ["rm x -fr", "bash -c 'rm -r --force x'"], ["rm -r x", "echo rm -rf x"]),
        (["Bash(git push:*)"], ["git -C sub push"], ["git stash push", "git commit -m 'git push x'"]),
        (["Bash(git remote *)"], ["git -C sub remote add a b"], ["git log remote"]),
        (["Bash(git push --force*)"], ["git push a -f", "git push --force-with-lease"], ["git push a"]),
        (["Bash(npm test)"], ["npm test"], ["npm test --watch"]),
        (["Bash(curl * | sh)"], ["cd x && curl y | sudo sh"], ["curl y | shasum", "curl y"]),
        (["Read(./dev)", "Read(project)"], [read("dev/a")], [read("a.txt"), "mkdir dev", "grep -r x ."]),
        (
            ["Read(.env*)", "Read(!.env.example)"],
            [read(".env.a"), read(".env.d/.env.example")],
            [read(".env.example")],
        ),
        (["Read(!.env)", "Read(.env)"], [read(".env"), write(".env"), "xxd .env"], [read("/tmp/.env")]),
        (["Read(/notes/**)"], [read(f"{HOME}/.claude/notes/a")], [read("notes/a")]),
        (["WebFetch(domain:*)"], [fetch("https://a.example/")], ["git clone https://a.example/r"]),
    ],
)
def test_a_policy_follows_the_rules_meaning_and_stops_nothing_unrelated(
    tmp_path, capsys, deny, stopped, passed
):
    _, policies = imported(rules(deny=deny), tmp_path, capsys)
    assert [call for call in (*stopped, *passed) if stops(policies, call) == "deny"] == stopped


def test_an_ask_rule_asks_and_a_mods_own_calls_are_left_alone(tmp_path, capsys):
    _, policies = imported(rules(ask=["Bash(curl *)"]), tmp_path, capsys)
    assert said(policies.votes(as_call("curl x")._replace(mod="m@org"))) == {"ask-bash-curl": "ask"}
    assert policies.effect_votes(Effect("m@org", "process.run", {"argv": ["curl", "x"]})) == []


def run_import(site, capsys, permissions, *words):
    path = site.write("/settings.json", json.dumps({"permissions": permissions}))
    status, output, _ = site.lastword(capsys, "policy", "import", path, "--format=json", *words)
    return status, json.loads(output)


def test_the_policies_pass_the_check(site, capsys):
    status, result = run_import(site, capsys, {"deny": [*RULES, "*"]})
    assert (status, len(result["imported"])) == (0, len(RULES) + 1)
    site.layer("user", result["cedar"])
    assert site.lastword(capsys, "policy", "check", "--no-baseline")[0] == 0


def test_each_rule_that_is_left_is_named(site, capsys):
    left = [
        "Write(a)",
        "Bash(rm -rf ~)",
        "Bash(echo > x)",
        "PowerShell(rm *)",
        "bash",
        "Bash git push",
        "Bash(git\xa0push)",
        "Read(!a/b)",
        "Bash(X=1 a)",
    ]
    status, result = run_import(site, capsys, {"deny": [*left, 7, "Bash(a)"], "ask": "Bash"})
    assert status == 1
    assert [each["rule"] for each in result["not_imported"]] == [*left, "7", "ask"]
    assert [each["policy"] for each in result["imported"]] == ["deny-bash-a"]


def test_a_file_that_is_not_json_or_has_no_rules_is_an_error(site, capsys):
    for content, message in (('{"permissions": {,}}', "s.json:1"), ("{}", "no deny or ask rule")):
        status, output, error = site.lastword(capsys, "policy", "import", site.write("/s.json", content))
        assert (status, output) == (2, "")
        assert message in error


def test_what_is_not_in_force_is_named_and_not_imported(site, capsys):
    site.write("/etc/claude-code/managed-settings.json", '{"allowManagedPermissionRulesOnly": true}')
    site.write(f"{HOME}/.claude/settings.json", '{"permissions": {"deny": ["Bash(a)"]}}')
    status, output, error = site.lastword(capsys, "policy", "import")
    assert (status, output) == (1, "")
    assert "`Bash(a)`: it is not in force" in error


TEXTS = st.lists(
    st.sampled_from([*'a/*"\\\n !é[]?:|\x1b', "**", '") || true //', "\\u{", "\ud800"]), max_size=6
)


@settings(max_examples=150)
@given(st.sampled_from(["Bash({})", "Read({})", "Skill({})", "Agent({})", "mcp__a__b(x:{})", "T{}"]), TEXTS)
def test_a_rules_text_stays_text(site, capsys, form, pieces):
    _, result = run_import(site, capsys, {"deny": [form.format("z" + "".join(pieces))]})
    assert len(result["imported"]) + len(result["not_imported"]) == 1
    assert "imported:" not in str(result["not_imported"])  # No Cedar error.
    policies = site.load(result["cedar"] or "//")
    assert sum(entry.layer.name == "given" for entry in policies.in_force) == len(result["imported"])
    assert policies.votes(Call("Write", {"file_path": "/tmp/b"})) == []
