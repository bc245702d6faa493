"""Replay's short way gives the verdicts that a whole session gives."""

import json

import pytest

from authz.analysis.calls import bash
from authz.analysis.replay.traces import trace_in
from authz.decision import decide
from chain.run.session import Session
from chain.trace import Call

RULES = {
    "allow": ["Bash(npm test)", "Edit(src/**)", "Agent"],
    "ask": ["Bash(git push:*)"],
    "deny": ["Bash(npm publish)", "Read(.env)", "Agent(Plan)", "WebSearch"],
}
CALLS = [
    *map(
        bash,
        ("A=1; ls", "ls", "A=1; ls", "npm test", "make", "git push", "npm publish", "cat .env", "rm -rf ~"),
    ),
    *(Call("Read", {"file_path": path}) for path in ("a", ".env", "/etc/hosts", "a.zip")),
    *(Call("Write", {"file_path": path, "content": ""}) for path in ("src/a", "b", ".git/config")),
    *(
        Call("Agent", {"subagent_type": kind, "prompt": "a", "description": "a"})
        for kind in ("Plan", "Explore")
    ),
    *(Call(tool, {}) for tool in ("mcp__a__b", "WebSearch", "AskUserQuestion", "Bash")),
    Call("PowerShell", {"command": "ls"}),
    bash("ls")._replace(agent="a1"),
]


@pytest.mark.parametrize(
    "file", ["/home/dev/.claude/settings.json", "/etc/claude-code/managed-settings.json"]
)
@pytest.mark.parametrize("approver", ["person", "host", "none"])
@pytest.mark.parametrize("mode", ["default", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"])
def test_each_verdict_is_the_sessions(site, file, approver, mode):
    site.write(file, json.dumps({"permissions": RULES}))
    machine = site.machine()._replace(approver=approver, permission_mode=mode)
    with Session(machine) as short, Session(machine) as whole:
        assert [decide(trace_in(short, call)) for call in CALLS] == [
            decide(whole.run(call)) for call in CALLS
        ]
