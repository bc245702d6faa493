import pytest

from chain.machine import Machine
from chain.permissions import Permissions
from chain.settings.layers import load_settings
from chain.trace import Call
from chain.versions import NEWEST, OLDEST, Version
from tests.permissions.cases import CASES, LONG
from tests.permissions.sessions import SESSIONS
from tests.support.model import modelled
from tests.support.permissions import as_call, machine_of, permissions_of, read, rules, write
from tests.support.scenarios import each_recorded

AGENT = {"description": "d", "prompt": "p"}


def verdict(permissions, call):
    return permissions.check(as_call(call)).decision


@pytest.mark.parametrize("name", CASES)
def test_the_model_gives_the_verdicts_seen(name, tmp_path):
    permissions = permissions_of(CASES[name].scenario, tmp_path)
    assert [(call, verdict(permissions, call)) for call, _ in CASES[name].expected] == CASES[name].expected


@pytest.mark.parametrize("version", [OLDEST, NEWEST], ids=str)
@pytest.mark.parametrize("name", SESSIONS)
def test_the_model_gives_the_outcomes_seen(name, version):
    scenario, outcomes = SESSIONS[name]
    assert [trace.outcome for trace in modelled(scenario, version)[1]] == outcomes


@pytest.mark.parametrize("scenario", each_recorded("rules/"))
def test_the_model_agrees_with_each_recording(scenario, tmp_path):
    outcomes = {"allow": "runs", "ask": "asks", "deny": "stops"}
    for version, recording in scenario["recorded"].items():
        permissions = permissions_of(
            {"files": {}, "links": {}, **scenario}, tmp_path / version, Version.parse(version)
        )
        calls = [Call(call["tool"], call["input"]) for call in scenario["calls"]]
        assert [outcomes[verdict(permissions, call)] for call in calls] == recording["outcomes"]


@pytest.mark.parametrize("command", ["/bin/foo a", "foo 'a'", "xargs -n1 foo a", "X=$Y foo a", "(cat .env)"])
def test_the_oldest_release_sees_through_fewer_spellings(command, tmp_path):
    scenario = rules(allow=["Bash"], deny=["Bash(foo a)", "Read(.env)"])
    releases = (permissions_of(scenario, tmp_path / str(each), each) for each in (OLDEST, NEWEST))
    assert [verdict(permissions, command) for permissions in releases] == ["allow", "deny"]


@pytest.mark.parametrize(
    ("command", "verdicts"),
    [(LONG + "foo", ["allow", "deny"]), ("cp gen/g n", ["deny", "allow"])],
    ids=["long", "cp"],
)
def test_the_releases_differ_on_long_lines_and_on_copies(command, verdicts, tmp_path):
    scenario = rules(allow=["Bash"], deny=["Bash(foo)", "Edit(gen/**)"])
    releases = (permissions_of(scenario, tmp_path / str(each), each) for each in (OLDEST, NEWEST))
    assert [verdict(permissions, command) for permissions in releases] == verdicts


def test_the_oldest_release_skips_the_output_file_of_an_unapproved_pipeline(tmp_path):
    permissions = permissions_of(rules(deny=["Edit(gen/**)"]), tmp_path, OLDEST)
    commands = ("foo | cat > gen/n", "ls | cat > gen/n", "foo | tee gen/n")
    assert [verdict(permissions, command) for command in commands] == ["ask", "deny", "deny"]
    assert [each.name for each in permissions.check(as_call(commands[0])).rulings] == ["Edit(gen/**)"]


def test_a_very_long_command_is_not_parsed_if_no_rule_could_object(tmp_path, monkeypatch):
    permissions, call = permissions_of(rules(allow=["Bash(ls *)"]), tmp_path), as_call(LONG)
    monkeypatch.delattr("chain.shell.syntax.parse")
    permissions.ran(call)
    assert (verdict(permissions, call), permissions.is_read_only(call)) == ("ask", False)


def test_the_search_tools_are_on_offer_where_no_machine_is_given():
    machine = Machine.describe(empty=True)
    assert Permissions(machine, load_settings(machine)).removes("Grep") is None


def test_every_objecting_rule_is_listed_once_with_its_place(tmp_path):
    scenario = rules(allow=["Bash(a *)"], ask=["Bash(a *)"], deny=["Bash(b)", "Read(.env)", "Bash(c)"])
    checked = permissions_of(scenario, tmp_path).check(as_call("a; b; b; cat .env"))
    assert [(each.name, each.decision) for each in checked.rulings] == [
        ("Bash(b)", "deny"),
        ("Read(.env)", "deny"),
        ("Bash(a *)", "ask"),
    ]
    assert checked.ruling == checked.rulings[0]
    assert checked.ruling.place.file == "/home/dev/.claude/settings.json"


def test_a_deny_rule_that_is_passed_over_still_objects(tmp_path):
    checked = permissions_of(rules(ask=["Bash(a b)"], deny=["Bash(a *)"]), tmp_path).check(as_call("a b"))
    assert (checked.decision, checked.rulings[0].name) == ("ask", "Bash(a *)")


def test_a_cd_lasts_unless_it_fails_is_in_a_subshell_or_leaves(tmp_path):
    permissions, seen = permissions_of({}, tmp_path), []
    for command in ("cd nope", "(cd sub)", "cd sub | cat", "cd sub && ls", "cd ../src", "cd /etc"):
        permissions.ran(as_call(command))
        seen.append(permissions.cwd.removeprefix("/home/dev/project"))
    assert seen == ["", "", "", "/sub", "/src", ""]


@pytest.mark.parametrize(
    ("rule", "tool", "removed"),
    [
        ("mcp__a", "mcp__a__get", True),
        ("mcp__a", "mcp__a__b__get", True),
        ("mcp__a", "mcp__ab__get", False),
        ("mcp__a__g*", "mcp__a__get", True),
        ("mcp__a__get(*)", "mcp__a__get", False),
        ("mcp__A", "mcp__a__get", False),
        ("Task", "Agent", True),
        ("*", "Read", True),
        ("*", "EndConversation", False),
        ("Bash()", "Bash", False),
        ("Edit", "Write", False),
    ],
)
def test_a_whole_tool_deny_removes_the_tool(rule, tool, removed, tmp_path):
    assert (permissions_of(rules(deny=[rule]), tmp_path).removes(tool) is not None) == removed


@pytest.mark.parametrize(
    ("call", "rejected"),
    [
        (read(".env"), True),
        (write("sub/.env"), True),
        (read("link"), False),
        (Call("Bash", {}), True),
        (Call("Bash", {"command": 5}), True),
        (Call("Bash", {"command": "ls", "extra": 1}), True),
        (Call("Bash", {"command": "ls", "timeout": "5000"}), False),
        (Call("WebFetch", {"url": "nope", "prompt": "p"}), True),
    ],
)
def test_a_tool_turns_some_input_away_before_the_check(call, rejected, tmp_path):
    assert (permissions_of(rules(deny=["Read(.env)"]), tmp_path).rejects(call) is not None) == rejected


def test_an_agent_rule_is_applied_by_the_tool_after_the_check(tmp_path):
    permissions = permissions_of(rules(deny=["Agent(Plan)", "Agent(E*)"]), tmp_path)
    plan, explore = (Call("Agent", {**AGENT, "subagent_type": kind}) for kind in ("Plan", "Explore"))
    assert verdict(permissions, plan) == "allow"
    assert permissions.fails(plan).name == "Agent(Plan)"
    assert permissions.fails(explore) is None


def test_skills_are_denied_by_name_and_ask_if_they_grant_tools(tmp_path):
    files = {"/home/dev/.claude/skills/wide/SKILL.md": "---\nallowed-tools: Bash\n---\n"}
    permissions = permissions_of({**rules(deny=["Skill(a:*)"], ask=["Skill(b)"]), "files": files}, tmp_path)
    verdicts = [verdict(permissions, Call("Skill", {"skill": name})) for name in ("/ab", "b", "wide")]
    assert verdicts == ["deny", "allow", "ask"]


def test_auto_mode_says_which_asks_reach_the_classifier(tmp_path):
    permissions = permissions_of({"mode": "auto", **rules(ask=["Bash(a)"])}, tmp_path)
    calls = ("ls", "touch n", write("n"), "foo", write("/tmp/n"), "a")
    judged = [permissions.check(as_call(call)).judged for call in calls]
    assert judged == ["allow", "allow", "allow", "unknown", "unknown", None]


def test_a_person_has_trusted_the_project(tmp_path):
    machine = machine_of(rules("project", allow=["Bash(foo)"]), tmp_path)._replace(approver="person")
    assert verdict(Permissions(machine, load_settings(machine)), "foo") == "allow"


def test_a_rule_through_a_linked_folder_covers_the_real_place(tmp_path):
    permissions = permissions_of(rules(deny=["Read(~/project/away/**)"]), tmp_path)
    assert verdict(permissions, read("/home/dev/out/o")) == "deny"


def test_a_hook_condition_matches_like_a_rule(tmp_path):
    permissions = permissions_of({}, tmp_path)
    assert permissions.fits("Bash(git push *)", as_call("ls && git push"))
    assert permissions.fits("Write(*.py)", write("src/n.py"))
    assert not permissions.fits("Edit(*.py)", write("src/n.py"))
    assert not permissions.fits("Bash(git push *)", as_call("/usr/bin/git push"))
    assert not permissions.fits("Bash(git push *)", as_call("git pull"))
