"""Damaged messages to pi's and Codex's authorizers never crash them, and never get an allow."""

import json
from random import Random

import pytest

from authz.agents.codex.adapter import GO_ON, STOP
from authz.agents.codex.server import Hook
from authz.agents.config import Config
from authz.agents.current_policies import CurrentPolicies
from authz.agents.judge import Judge
from authz.agents.pi.server import Conversation
from tests.support.policies import HOME, PROJECT, Site, forbid

CANARY = "touch lastword-canary"
PATCH = "*** Begin Patch\n*** Add File: marker\n+a\n*** End Patch"
#: Each is denied as it stands.
CALLS = {
    "pi": [
        ("bash", {"command": CANARY}),
        ("read", {"path": "marker"}),
        ("write", {"path": "@marker", "content": "a"}),
        ("edit", {"path": "marker", "edits": [{"oldText": "a", "newText": "b"}]}),
    ],
    "codex": [
        ("Bash", {"command": CANARY}),
        ("view_image", {"path": "marker"}),
        ("apply_patch", {"command": PATCH}),
        ("spawn_agent", {"message": "Go.", "agent_type": "explorer", "model": "a"}),
    ],
}
POLICIES = (
    forbid("read", 'resource.name like "marker*"', "reading")
    + forbid("write", 'resource.name like "marker*"', "writing")
    + forbid("spawn", name="spawning")
    + forbid("run", 'resource.name == "ls"', "listed", '@mark("listed")')
    + forbid("call", 'context.marks.contains("other") && resource.fields.contains("a=b")', "marked")
)
NO_TEXTS = [None, True, 0, -1, 1e308, float("inf"), float("nan"), 10**400, [], [[]], {}, {"a": None}]
ODD_TEXTS = ["", "\0", "\ud800", "a\udfff", "\n", "\u2028", "/", "../" * 2000, "a" * 200_000]
#: In the place of these, one text is another call. So are some damaged patches.
NAMING = ("tool", "tool_name", "command", "path", "kind")
DEEP = "the deep value"


@pytest.fixture
def site(tmp_path, monkeypatch):
    site = Site(tmp_path)
    site.layer("user", POLICIES, 'packs = ["spend-cap"]\nmax_session_usd = 1e6')
    machine = site.machine()
    monkeypatch.setattr("authz.agents.deployment.Machine.describe", lambda **_: machine)
    monkeypatch.setattr("authz.agents.deployment.files_of_this_host", lambda _: machine.files)
    for name in ("state_file", "log_folder"):
        monkeypatch.setattr(f"authz.agents.deployment.{name}", lambda _, name=name: str(tmp_path / name))
    site.config = str(site.write(f"{HOME}/config.json", Config().text()))
    return site


def authorizer(agent, site):
    """A function from a message to its decision."""
    if agent == "pi":
        conversation = Conversation(Judge(site.config, PROJECT, agent))
        return lambda line: json.loads(json.dumps(conversation.answer(line))).get("decision", "deny")
    hook = Hook(site.config, "1", PROJECT)
    return lambda line: {GO_ON: "allow", STOP: "deny"}[hook.answer(line)[0]]


def message(agent, tool, fields):
    if agent == "pi":
        about = {"n": 1, "id": "a", "session": "s", "parent": "p", "cwd": PROJECT, "canAsk": True}
        return {**about, "kind": "call", "tool": tool, "input": fields, "sent": fields}
    about = {"session_id": "s", "cwd": PROJECT, "model": "m", "transcript_path": None, "agent_id": None}
    return {
        **about,
        "hook_event_name": "PreToolUse",
        "tool_name": tool,
        "tool_use_id": "a",
        "tool_input": fields,
    }


def damaged(random, value):
    """With one field, at any depth, left out or replaced."""
    key = random.choice(list(value))
    if isinstance(value[key], dict) and value[key] and random.random() < 0.7:
        return {**value, key: damaged(random, value[key])}
    if random.random() < 0.15:
        return {name: each for name, each in value.items() if name != key}
    odd = [] if key in NAMING else ODD_TEXTS
    return {**value, key: random.choice([*NO_TEXTS, *odd, [DEEP]])}


def line_of(random, value):
    for _ in range(random.choice((1, 1, 2, 3))):
        value = damaged(random, value)
    depth = random.choice((200, 900, 100_000))
    line = json.dumps(value).replace(f'"{DEEP}"', "[" * depth + "]" * depth).encode()
    at = random.randrange(len(line))
    return random.choice((*[line] * 8, line[:at], line[:at] + b"\xff" + line[at:], b"[%s]" % line))


def fuzz(agent, site, seeds):
    decide = authorizer(agent, site)
    plain = json.dumps(message(agent, CALLS[agent][0][0], {"command": "ls"})).encode()
    others = [
        {"kind": "end", "outcome": "ran", "output": "a"},
        {"kind": "spent", "meter": "m", "usd": 0.5},
        {"kind": "request"},
        *(
            {"hook_event_name": each, "agent_id": "b", "agent_type": "c"}
            for each in ("SubagentStart", "SubagentStop")
        ),
    ]
    for seed in seeds:
        random = Random(seed)
        assert decide(line_of(random, message(agent, *random.choice(CALLS[agent])))) == "deny", seed
        if seed % 4 == 0:
            # Nothing that comes in keeps the next call from running.
            decide(line_of(random, json.loads(plain) | random.choice([{}, *others])))
            assert decide(plain) == "allow", seed


@pytest.mark.parametrize("agent", CALLS)
def test_a_damaged_call_is_never_allowed(agent, site):
    fuzz(agent, site, range(200))


@pytest.mark.parametrize(
    ("agent", "odd"),
    [
        ("pi", {"id": "\ud800"}),
        ("pi", {"kind": "spent", "meter": "\ud800", "usd": 1}),
        ("codex", {"tool_use_id": "\ud800"}),
        ("codex", {"hook_event_name": "SubagentStart", "agent_id": "\ud800"}),
    ],
)
def test_half_a_surrogate_pair_leaves_the_session_usable(agent, odd, site):
    decide, plain = authorizer(agent, site), message(agent, CALLS[agent][0][0], {"command": "ls"})
    decide(json.dumps(plain | odd).encode())
    assert decide(json.dumps(plain).encode()) == "allow"


@pytest.mark.parametrize(("path", "decision"), [("notes", "allow"), ("marker", "deny"), ("@marker", "deny")])
def test_an_extensions_tool_is_judged_by_each_file_that_it_names(path, decision, site):
    decide, edit = authorizer("pi", site), {"path": path, "oldText": "a", "newText": "b"}
    for tool, fields in (
        ("read", {"file_path": path}),
        ("edit", {"multi": [edit]}),
        ("edit", {"path": "other", "multi": [edit]}),
        ("edit", {"path": "other", "edits": [edit]}),
        ("edit", {"patch": PATCH.replace("marker", path.removeprefix("@"))}),
    ):
        assert decide(json.dumps(message("pi", tool, fields)).encode()) == decision, fields


@pytest.mark.parametrize(("tool", "fields"), [("ls", {}), ("grep", {"pattern": "a"}), ("todo", {})])
def test_a_tool_that_needs_no_path_runs_without_one(tool, fields, site):
    assert authorizer("pi", site)(json.dumps(message("pi", tool, fields)).encode()) == "allow"


def test_a_patch_that_is_cut_short_is_denied(site):
    decide = authorizer("codex", site)
    for end in (*range(PATCH.index("marker")), *range(PATCH.index("\n+"), len(PATCH))):
        assert (
            decide(json.dumps(message("codex", "apply_patch", {"command": PATCH[:end]})).encode()) == "deny"
        ), end


@pytest.mark.parametrize("agent", CALLS)
def test_the_policy_files_are_looked_at_once_a_call(agent, site, monkeypatch):
    decide, looks = authorizer(agent, site), []
    line = json.dumps(message(agent, CALLS[agent][0][0], {"command": "make"})).encode()
    now = CurrentPolicies.now
    monkeypatch.setattr(CurrentPolicies, "now", lambda self: looks.append(self) or now(self))
    assert (decide(line), len(looks)) == ("allow", 1)
    site.layer("user", forbid("run"))
    assert decide(line) == "deny"
