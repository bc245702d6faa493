"""Other agents' tools as the policies see them."""

import json

import pytest

from authz.agents.claude.policies import ClaudeCode
from authz.agents.codex.forks import ancestors
from authz.agents.pi.tools import other_readings
from authz.cli.main import main
from chain.live.paths import HOME, PROJECT
from chain.live.scenario import lay_out
from chain.machine import Machine
from chain.shell.patches import changes_in
from chain.trace import Call
from tests.support.enforcing import policy

CALL = 'principal, action == Action::"call", resource'
POLICIES = {
    **policy("marker", 'principal, action == Action::"write", resource', 'resource.name == "marker"'),
    **policy("tracker", CALL, 'resource.server == "issue-tracker" && resource.name == "close_all"'),
    **policy("respelled", CALL, 'resource.server == "issue_tracker" && resource.name == "open_all"'),
    **policy("mixed", CALL, 'resource.server == "issue-tracker" && resource.name == "move_all"'),
    **policy("hyphen", CALL, 'resource.server == "wiki" && resource.name == "move-all"'),
    **policy("todo", CALL, 'resource.hasTag("new_string") && resource.getTag("new_string") like "*TODO*"'),
    **policy("unknown", CALL, 'resource.name == "deploy" && context.agent == "pi"', ask=True),
    **policy("explorer", 'principal, action == Action::"spawn", resource == AgentType::"explorer"', ask=True),
}


@pytest.mark.parametrize(
    ("agent", "tool", "fields", "verdict"),
    [
        ("pi", "edit", {"path": "a", "edits": [{"oldText": "TODO", "newText": "b"}]}, "allow"),
        ("pi", "edit", {"path": "a", "edits": [{"oldText": "a", "newText": "TODO"}]}, "deny"),
        ("pi", "write", {"path": f"file://localhost{PROJECT}/mark%65r?a", "content": ""}, "deny"),
        ("pi", "read", {"path": "~/.aws/credentials"}, "ask"),
        ("pi", "deploy", {}, "ask"),
        ("pi", "write", {"path": "@marker", "content": ""}, "deny"),
        ("pi", "bash", {"cmd": "ls"}, "deny"),
        ("pi", "mcp__issue_tracker__move_all", {}, "deny"),
        ("pi", "write", {"path": " /../.claude/settings.json", "content": ""}, "deny"),
        ("pi", "bash", {"command": "pi -ne -p tidy"}, "ask"),
        ("pi", "bash", {"command": "pi -e review.ts -p tidy"}, "allow"),
        ("pi", "write", {"path": ".pi/mcp.json", "content": ""}, "ask"),
        ("codex", "apply_patch", {"command": "*** Add File: mar\tk\rer\n+a"}, "deny"),
        ("codex", "apply_patch", {"command": "*** Add File: ~/../.claude/settings.json\n+a"}, "deny"),
        ("codex", "Bash", {"command": "apply_patch '*** Delete File: mar\tker'"}, "deny"),
        ("codex", "view_image", {"path": "../.aws/cred\tentials"}, "deny"),
        ("codex", "deploy", {}, "allow"),
        ("codex", "apply_patch", {"command": "*** Update File: a\n@@\n-a\n+TODO"}, "deny"),
        ("codex", "apply_patch", {"command": "*** Update File: a\n@@\n *** Add File: marker\n+b"}, "allow"),
        ("codex", "apply_patch", {"command": "no patch"}, "deny"),
        ("codex", "Bash", {"command": "cat a | apply_patch"}, "deny"),
        ("codex", "mcp__issue_tracker__close_all", {}, "deny"),
        ("codex", "mcp__issue_tracker__open_all", {}, "deny"),
        ("codex", "spawn_agent", {"message": "Go.", "agent_type": "explorer"}, "deny"),
        ("codex", "collaborationspawn_agent", {"message": "Go.", "agent_type": "explorer"}, "deny"),
        ("codex", "mcp__team__spawn_agent", {"agent_type": "explorer"}, "allow"),
        ("claude", "Bash", {"command": "apply_patch '*** Delete File: marker'"}, "deny"),
    ],
)
def test_a_tool_meets_the_policies_for_its_kind(tmp_path, capsys, agent, tool, fields, verdict):
    lay_out({"files": POLICIES}, tmp_path)
    machine = ["--root", str(tmp_path), "--home", HOME, "--project", PROJECT, "--format", "json"]
    main(["check", "--agent", agent, "--tool", tool, json.dumps(fields), *machine])
    assert json.loads(capsys.readouterr().out)["verdict"] == verdict


def test_a_move_deletes_one_file_and_changes_another():
    changes = changes_in("*** Update File: a\r\n*** Move to: b \r\n@@\n-x\n+y\n*** Delete File: c")
    assert [(change.path, change.deletes, change.added) for change in changes] == [
        ("a", True, []),
        ("b", False, ["y"]),
        ("c", True, []),
    ]


@pytest.mark.parametrize(
    ("path", "others"),
    [
        ("@.env", [".env"]),
        ("a\u00a0b", ["a b"]),
        ("Bo's", ["Bo\u2019s"]),
        ("Al's caf\u00e9", []),
        ("a\u3000folder/new", []),
    ],
)
def test_the_other_files_that_pi_may_open(tmp_path, path, others):
    (tmp_path / "Bo\u2019s").touch()
    agent = ClaudeCode(Machine.describe(root=tmp_path, home="/", project="/"))
    readings = other_readings(Call("Read", {"file_path": path}), agent, "/")
    assert [call.input["file_path"] for call in readings] == others


def test_replay_tries_the_other_files_that_pi_may_open(tmp_path, capsys):
    lay_out({"files": POLICIES}, tmp_path)
    call = {"type": "toolCall", "name": "write", "arguments": {"path": "@marker", "content": ""}}
    lines = (
        {"type": "session", "id": "a", "cwd": PROJECT},
        {"type": "message", "message": {"role": "assistant", "content": [call]}},
    )
    (file := tmp_path / "a.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    main(["replay", str(file), "--root", str(tmp_path), "--home", HOME, "--format", "json"])
    assert json.loads(capsys.readouterr().out)["verdicts"]["deny"] == 1


def test_a_fork_in_codex_is_traced_to_its_first_session(tmp_path):
    for day, (id, parent) in enumerate([("a", None), ("b", "a"), ("c", "b")]):
        (file := tmp_path / f"2027/01/{day}/rollout-0-{id}.jsonl").parent.mkdir(parents=True)
        file.write_text(json.dumps({"type": "session_meta", "payload": {"id": id, "forked_from_id": parent}}))
    assert ancestors(str(file)) == ["b", "a"]
    assert ancestors(None) == ancestors(str(tmp_path / "gone")) == []
