import io
import json
import os
import subprocess

import pytest

from authz.enforce import backstop, install
from authz.enforce.config import Config
from authz.log import read_log


@pytest.fixture
def hook(seat, monkeypatch, capsys):
    def run(command, mode="default"):
        e = {"tool_name": "Bash", "tool_input": {"command": command}, "tool_use_id": "t", "session_id": "s"}
        text = json.dumps({**e, "cwd": str(seat.project), "permission_mode": mode}) if command else "{"
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(text.encode())))
        monkeypatch.delenv("CLAUDE_PROJECT_DIR", raising=False)
        backstop.main(str(seat.config))
        return json.loads(capsys.readouterr().out or "{}").get("hookSpecificOutput")

    return run


def test_it_denies_and_asks_but_never_allows(hook, seat):
    assert hook("ls") is None
    assert hook("$unknown")["permissionDecision"] == "ask"
    assert hook("$unknown", mode="dontAsk")["permissionDecision"] == "deny"
    assert hook("touch lastword-canary")["permissionDecisionReason"].startswith("lastword backstop: ")
    assert [record["verdict"] for record in read_log(seat.log)] == ["allow", "ask", "deny", "deny"]


def test_observing_it_only_logs(hook, seat):
    seat.config.write_text(Config(observe=True).text())
    assert hook("touch lastword-canary") is None
    assert [(record["verdict"], record["imposed"]) for record in read_log(seat.log)] == [("deny", False)]


def test_input_that_it_cannot_read_fails_the_hook(hook):
    with pytest.raises(SystemExit, match="could not decide"):
        hook(None)


@pytest.mark.parametrize(
    ("flag", "decides"),
    [
        ("7:{alive}", False),
        ("8:{alive}", True),
        ("7:{dead}", True),
        ("7:", True),
        ("", True),
        ("7:x y", True),
    ],
)
def test_it_stands_aside_only_for_this_sessions_living_authorizer(flag, decides):
    (handler,) = install.hooks(["/bin/echo", "it's $HOME"], "/p", Config())["PreToolUse"][0]["hooks"]
    (dead := subprocess.Popen(["true"])).wait()
    env = {"CLAUDE_PID": "7", "LASTWORD_SEAT": flag.format(alive=os.getpid(), dead=dead.pid)}
    done = subprocess.run([handler["command"], *handler["args"]], env=env, capture_output=True, check=True)
    assert done.stdout == (b"it's $HOME authz.enforce.backstop /p/config.json\n" if decides else b"")
    assert handler["onFailure"] == "block" and install.is_backstop(handler)
