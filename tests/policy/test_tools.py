import re

import pytest

from chain.live.sandbox import observe
from chain.tools import GATED_TOOLS, TOOLS
from chain.trace import Call
from tests.support.policies import HOME, forbid, said

KEY, KEYS = f"{HOME}/.ssh/id", f"{HOME}/.ssh"


@pytest.mark.parametrize(
    ("tool", "fields"),
    [
        ("Glob", {"pattern": f"{KEYS}/*", "path": "src"}),
        ("Glob", {"pattern": "../.ssh/**/id*"}),
        ("Glob", {"pattern": "{src,.ssh}/*", "path": "~"}),
        ("Artifact", {"file_path": KEY}),
        ("Artifact", {"files": [{"path": "id"}], "root": KEYS}),
        ("Artifact", {"files": {"a.txt": KEY, "old": None}}),
        ("Artifact", {"files": {"a.txt": {"from": KEY}}}),
        ("Artifact", {"writes": [{"op": "delete"}, {"file_path": KEY}]}),
        ("ArtifactData", {"writes": [{"file_path": KEY}]}),
        ("Projects", {"local_path": KEY}),
        ("DesignSync", {"method": "finalize_plan", "localDir": HOME}),
        ("DesignSync", {"method": "write_files", "files": [{"path": "a", "localPath": KEY}]}),
        ("PublishPlugin", {"path": HOME}),
        ("SavePlugin", {"path": KEYS}),
        ("SendFile", {"files": ["a", KEY]}),
    ],
)
def test_what_a_tool_lists_or_uploads_is_read(site, tool, fields):
    assert said(site.load(forbid("read", 'resource in Path::"~/.ssh"')).votes(Call(tool, fields))) == {
        "p": "deny"
    }
    assert site.load(forbid("read", 'resource in Path::"/etc"')).votes(Call(tool, fields)) == []


def test_an_artifacts_edits_are_saved_to_its_file(site):
    policies = site.load(forbid("write"))
    edited = {"file_path": "a.html", "edits": [{"old_str": "a", "new_str": "b"}]}
    assert [len(policies.votes(Call("Artifact", each))) for each in (edited, {"file_path": "a.html"})] == [
        1,
        0,
    ]


def test_leaving_a_worktree_asks_only_if_changes_are_discarded(site):
    policies = site.load(baseline=True)
    assert policies.votes(Call("ExitWorktree", {"action": "remove"})) == []
    discards = Call("ExitWorktree", {"action": "remove", "discard_changes": True})
    assert said(policies.votes(discards)) == {"discard-work": "ask"}


@pytest.mark.parametrize(
    ("action", "condition", "call"),
    [
        ("call", 'resource == Tool::"Task"', Call("Agent", {})),
        ("call", 'resource.name == "Task"', Call("Agent", {})),
        ("call", '"Task" == resource.name', Call("Task", {})),
        ("call", '["Bash", "Task"].contains(resource.name)', Call("Agent", {})),
        ("call", '!(resource.name != "Task")', Call("Agent", {})),
        ("call", 'resource.name == "Task"', Call("mcp__board__Task", {})),
        ("call", 'resource == Tool::"Agent"', Call("Task", {})),
        ("run", 'context.tool == "bash"', Call("Bash", {"command": "ls"})),
        (
            "fetch",
            'resource in Host::"bücher.example"',
            Call("WebFetch", {"url": "http://a.xn--bcher-kva.example"}),
        ),
        ("fetch", 'resource == Host::"0x7f.1"', Call("WebFetch", {"url": "http://127.0.0.1"})),
    ],
)
def test_a_name_in_another_spelling_still_matches(site, action, condition, call):
    assert said(site.load(forbid(action, condition)).votes(call)) == {"p": "deny"}


@pytest.mark.live
def test_every_tool_that_the_build_declares_is_classed(claude):
    scenario = {
        "user": {"permissions": {"allow": ["Skill"]}},
        "calls": [{"tool": "Skill", "input": {"skill": "plugin-authoring"}}],
        "after": "cat $(find /tmp -name claude-code.d.ts)"
        " | awk '/^  interface BuiltinToolInputs/,/^  }/' | grep '^    [^ /]'",
    }
    declared = set(re.findall(r'^\s*"?([\w-]+)"?: ', observe(scenario, claude).after, re.M))
    assert {"Bash", "ExitWorktree"} <= declared
    assert declared - {*TOOLS, *GATED_TOOLS} == set()
