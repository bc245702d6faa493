"""The seat's side of the pipe, in the shapes that the real engine gives."""

import io
import json

from authz.agents.claude.server import conversation_for, serve
from authz.agents.config import Config

ENGINE = {"plugin": "engine", "tier": "core"}
ALLOW, ASK, DENY = ({"decision": decision} for decision in ("allow", "ask", "deny"))


class Seat:
    """Talks to an authorizer whose home and project are under `folder`."""

    def __init__(self, folder, monkeypatch, **config):
        self.folder, self.project = folder, folder / "project"
        self.project.mkdir()
        self.config = folder / "config.json"
        self.config.write_text(Config(**config).text())
        self.log = folder / ".claude/lastword/log"
        monkeypatch.setenv("HOME", str(folder))
        monkeypatch.delenv("CLAUDE_CONFIG_DIR", raising=False)
        monkeypatch.setattr("chain.layout.MANAGED_DIRS", dict.fromkeys(("linux", "macos"), f"{folder}/etc"))

    def send(self, *lines):
        replies = io.BytesIO()
        serve(lines, replies, conversation_for(str(self.config)))
        return [json.loads(line) for line in replies.getvalue().splitlines()]

    def say(self, *reports, state=None, load="first", **more):
        """The reply to each report, from a new authorizer."""
        hello = {"load": load, "project": str(self.project), "state": state, **more}
        return self.send(
            *(json.dumps({"n": 1, "hello": hello, "reports": [each]}).encode() for each in reports)
        )

    def registers(self, name, event, handler, tier="user", matcher=""):
        (module := self.folder / name / "register.js").parent.mkdir(exist_ok=True)
        module.write_text(f"export function register(on) {{ on('{event}', {matcher} {handler}) }}")
        e = {
            "name": name,
            "tier": tier,
            "root": str(module.parent),
            "provenance": f"{name}@inline",
            "uses": {"events": [event], "calls": []},
            "provides": {"modules": [{"path": module.name}]},
        }
        return {"kind": "register", "e": e, "result": {"allow": True}}

    def opens(self, command, origin=ENGINE):
        e = {"tool": "Bash", "command": command, "tool_use_id": "toolu_1"}
        about = {"origin": origin, "cwd": str(self.project), "session": "s", "since": 0, "now": 0}
        return {"kind": "open", "call": 1, "event": "tool.call", "e": e, **about}


def entry(plugin, returned, outcome="returned", **more):
    tier = "core" if plugin == "engine" else "user"
    return {"plugin": plugin, "tier": tier, "outcome": outcome, "returned": returned, **more}


def numbered(*entries):
    return [{"index": index, **each} for index, each in enumerate(entries, 1)]


def checks(command, *passes, approver="host"):
    e = {"tool": "Bash", "input": {"command": command}, "tool_use_id": "toolu_1", "approver": approver}
    result = next(each["returned"] for each in passes[0] if each["returned"])
    e = {key: value for key, value in e.items() if value}
    return {
        "kind": "check",
        "call": 1,
        "e": e,
        "traces": [numbered(*each) for each in passes],
        "result": result,
        "now": 0,
    }
