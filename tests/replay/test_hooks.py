"""`replay --run-hooks` compares each settings hook with the policies."""

import json

import pytest

from tests.support.policies import PROJECT, no_program

ANSWER = """echo '{{"hookSpecificOutput": {{"hookEventName": "PreToolUse", "permissionDecision": "{}"}}}}'"""
HOOKS = {
    "grep -q alpha && exit 2; exit 0": ("covered", 1, 0),
    "grep -q -e alpha -e gamma && exit 2; exit 0": ("not-covered", 2, 1),
    "grep -q beta && exit 2; exit 0": ("not-covered", 1, 1),
    f"grep -q beta && {ANSWER.format('ask')}; exit 0": ("covered", 1, 0),
    "grep -q delta && exit 2; exit 0": ("not-covered", 1, 1),
    "grep -q alpha && exit 2; exit 1": ("unknown", 1, 0),
    "cat >> heard": ("idle", 0, 0),
}


@pytest.fixture
def replay(site, capsys):
    handlers = [{"type": "command", "command": command} for command in HOOKS]
    settings = {"hooks": {"PreToolUse": [{"hooks": handlers}]}, "permissions": {"deny": ["Bash(gamma)"]}}
    site.write(f"{PROJECT}/.claude/settings.json", json.dumps(settings))
    site.layer("user", no_program("alpha") + no_program("beta", "@ask") + no_program("delta", "@observe"))
    calls = site.write("/calls.txt", "alpha\nbeta\ngamma\ndelta\ntouch ran\n")
    return lambda *words: site.lastword(capsys, "replay", calls, f"--project={PROJECT}", *words)[1]


def test_each_hook_gets_a_status(replay, site):
    hooks = json.loads(replay("--run-hooks", "--format=json"))["hooks"]
    assert {each["hook"]: (each["status"], each["stopped"], each["missed"]) for each in hooks} == HOOKS
    assert hooks[0]["policies"] == ["no-alpha"]
    assert [(each["line"], each["call"]) for each in hooks[1]["samples"]] == [(3, "Bash(gamma)")]
    assert '"tool_input":{"command":"touch ran"}' in site.path(f"{PROJECT}/heard").read_text()
    assert not site.path(f"{PROJECT}/ran").exists()


def test_the_text_names_the_policies(replay):
    assert "It stopped 1 call, and so do the policies: no-alpha." in replay("--run-hooks")


def test_no_hook_runs_without_the_option(replay, site):
    assert "hooks" not in json.loads(replay("--format=json"))
    assert not site.path(f"{PROJECT}/heard").exists()
