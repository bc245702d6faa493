"""Other agents' tools as the policies see them."""

import json

import pytest

from authz.cli.main import main
from chain.live.paths import HOME, PROJECT
from chain.live.scenario import lay_out
from chain.shell.patches import changes_in
from tests.support.enforcing import policy

CALL = 'principal, action == Action::"call", resource'
POLICIES = {
    **policy("marker", 'principal, action == Action::"write", resource', 'resource.name == "marker"'),
    **policy("tracker", CALL, 'resource.server == "issue-tracker" && resource.name == "close_all"'),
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
        ("codex", "deploy", {}, "allow"),
        ("codex", "apply_patch", {"command": "*** Update File: a\n@@\n-a\n+TODO"}, "deny"),
        ("codex", "apply_patch", {"command": "*** Update File: a\n@@\n *** Add File: marker\n+b"}, "allow"),
        ("codex", "apply_patch", {"command": "no patch"}, "deny"),
        ("codex", "Bash", {"command": "cat a | apply_patch"}, "deny"),
        ("codex", "mcp__issue_tracker__close_all", {}, "deny"),
        ("codex", "spawn_agent", {"message": "Go.", "agent_type": "explorer"}, "deny"),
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
