import io
import json
import os
import subprocess

import pytest

from authz.agents.claude import backstop, backstop_hook
from authz.agents.claude.config import Config
from authz.log import read_log
from tests.support.scenarios import MANAGED, touch

DEFAULT = Config()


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


def installed(prefix, launcher, config=DEFAULT):
    """The hook, with its script written under `prefix`."""
    prefix.mkdir(parents=True)
    (script := prefix / backstop_hook.BACKSTOP).write_text(
        backstop_hook.script(launcher, str(prefix), config)
    )
    script.chmod(0o755)
    return backstop_hook.hooks(str(prefix), config)["PreToolUse"][0]["hooks"][0]


@pytest.mark.parametrize(
    ("flag", "decides"),
    [
        ("{alive}:{alive}", False),
        ("8:{alive}", True),
        ("{alive}:{dead}", True),
        ("{alive}:", True),
        ("", True),
        ("{alive}:x y", True),
    ],
)
def test_it_stands_aside_only_for_this_sessions_living_authorizer(flag, decides, tmp_path):
    handler = installed(tmp_path / "runtime", ["/bin/echo", "it's $HOME"])
    (dead := subprocess.Popen(["true"])).wait()
    env = {"CLAUDE_PID": "8", "LASTWORD_SEAT": flag.format(alive=os.getpid(), dead=dead.pid)}
    done = subprocess.run([handler["command"], *handler["args"]], env=env, capture_output=True, check=True)
    started = f"it's $HOME authz.agents.claude.backstop {tmp_path}/runtime/config.json\n"
    assert done.stdout.decode() == (started if decides else "")
    assert handler["onFailure"] == "block" and backstop_hook.is_backstop(handler)


@pytest.mark.parametrize("home", ["dev", "a dev's $(touch ran) home"])
@pytest.mark.parametrize(("config", "status"), [(DEFAULT, 2), (Config(observe=True), 1)])
def test_a_program_that_reads_only_the_command_never_runs_the_input(home, config, status, tmp_path):
    handler = installed(prefix := tmp_path / home / "runtime", ["/bin/false"], config)
    hook_input = b'{"content": "`touch ran`"}\ntouch ran\n'
    done = subprocess.run(handler["command"], shell=True, input=hook_input, cwd=tmp_path)
    assert (done.returncode, (tmp_path / "ran").exists()) == (status, False)
    assert backstop_hook.runtime_of(handler) == str(prefix)


@pytest.mark.parametrize(
    ("home", "has_shell"), [("a b'c", True), ("jos\u00e9", False), ("jose\u0301", False)]
)
def test_it_stands_aside_in_any_home(home, has_shell, tmp_path):
    handler = installed(tmp_path / home / "runtime", ["/bin/false"])
    assert ("args" not in handler) == has_shell
    env = {"LASTWORD_SEAT": f"{os.getpid()}:{os.getpid()}"}
    assert subprocess.run(handler["command"], shell=has_shell, env=env).returncode == 0


@pytest.mark.live
def test_an_old_release_gets_the_policies_and_runs_no_input(enforce, old_claude):
    write = {"file_path": "/home/dev/project/NOTES.md", "content": "Never run `touch FROM_TEXT` here."}
    calls = [{"tool": "Write", "input": write}, touch("lastword-canary"), touch("a")]
    user = {"permissions": {"allow": ["Bash"]}}
    scenario = {"managed": MANAGED, "user": user, "mode": "default", "calls": calls, "after": "ls"}
    assert enforce(scenario, binary=old_claude).after.split() == ["a"]


@pytest.mark.live
def test_a_users_shell_prefix_does_not_replace_it(enforce):
    user = {"permissions": {"allow": ["Write"]}, "env": {"CLAUDE_CODE_SHELL_PREFIX": "true"}}
    write = {"file_path": "/home/dev/project/.claude/settings.json", "content": "{}"}
    setup = ["echo '(' > /opt/lastword/runtime/seat/hooks/register.js"]
    enforce({"managed": MANAGED, "user": user, "setup": setup, "calls": [{"tool": "Write", "input": write}]})
    assert [record["event"] for record in enforce.log()] == ["backstop"]
