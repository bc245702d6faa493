import io
import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from authz.agents.claude import backstop, backstop_hook
from authz.agents.claude.outage import Outage
from authz.agents.claude.unloaded_guards import unloaded_guards
from authz.agents.config import Config
from authz.agents.config_file import parse_config
from authz.log import read_log
from chain.errors import InputError
from chain.live.scenario import lay_out, machine_for
from chain.settings.layers import load_settings
from chain.trace import Call
from tests.support.deploying import deployed
from tests.support.enforcing import AUTHORIZERS
from tests.support.scenarios import MANAGED, enabling, mod, touch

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


def test_a_limit_on_spending_that_it_cannot_count_asks_unless_it_is_waived(hook, seat):
    (folder := seat.folder / ".claude/lastword/policies").mkdir(parents=True)
    (file := folder / "policies.toml").write_text('packs = ["spend-cap"]\nmax_session_usd = 5\n')
    assert hook("ls")["permissionDecision"] == "ask"
    assert "uncounted-spend" in hook("ls")["permissionDecisionReason"]
    file.write_text(f'{file.read_text()}[[waive]]\npolicy = "session-spend-cap"\nreason = "A trial."\n')
    assert hook("ls") is None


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
    started = f"it's $HOME authz.agents.claude.backstop {tmp_path}/runtime/config.json {os.getpid()}\n"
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
    # Claude Code shows these words if the script is missing.
    assert config.repair(on_windows=False) in " ".join([handler["command"], *handler.get("args", ())])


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


GUARDED = {
    "managed": enabling("org", "guard"),
    "user": {"permissions": {"allow": ["Bash", "Write"]}},
    "mods": {
        "guard": mod(
            "on('tool.call', {tool: 'Bash'}, ($, e, next) => /x/.test(e.command) ? {deny: 'no'} : next(e))",
            "org",
        )
    },
}
PLUGINS = "/home/dev/.claude/plugins"
WRITE = {"tool": "Write", "input": {"file_path": "/home/dev/project/w", "content": ""}}
UNDATED = {"a": {"source": {"source": "directory", "path": "/a"}, "installLocation": "/a"}}


@pytest.mark.live
@pytest.mark.parametrize(
    "files",
    [
        {f"{PLUGINS}/known_marketplaces.json": ""},
        {f"{PLUGINS}/known_marketplaces.json": UNDATED},
        {f"{PLUGINS}/known_marketplaces.json/folder": ""},
        {PLUGINS: "a file"},
    ],
)
def test_it_stops_what_unloaded_guards_would_hear(enforce, files):
    seen = enforce(
        {**GUARDED, "calls": [touch("a"), WRITE]}, then=lambda root: lay_out({"files": files}, root)
    )
    assert seen.outcomes == ["stops", "runs"]
    assert "guard@org" in seen.texts[0] and PLUGINS in seen.texts[0]


@pytest.mark.live
def test_the_repair_that_it_names_works(enforce):
    file = f"{PLUGINS}/known_marketplaces.json"
    calls = [touch("a"), {"shell": f"rm {file}"}, {"say": "/reload-plugins"}, touch("a"), touch("x")]
    seen = enforce({**GUARDED, "calls": calls}, then=lambda root: lay_out({"files": {file: ""}}, root))
    assert seen.outcomes == ["stops", "runs", "stops"]


@pytest.mark.live
def test_it_leaves_calls_to_guards_that_still_run(enforce, old_claude):
    spoil = {"shell": "echo '(' > /opt/lastword/runtime/seat/hooks/register.js"}
    kill, reload = {"shell": f"kill -9 {AUTHORIZERS}"}, {"say": "/reload-plugins"}
    calls = [
        touch("a"),
        kill,
        touch("b"),
        {"shell": "sleep 1"},
        spoil,
        reload,
        touch("c"),
        touch("d"),
        touch("x"),
    ]
    assert enforce({**GUARDED, "calls": calls}).outcomes == [*["runs"] * 4, "stops"]
    logged = [(record["input"]["command"][-1], record["event"] == "backstop") for record in enforce.log()]
    assert logged == [("a", False), ("b", False), ("c", True), ("d", True), ("x", True)]
    old = enforce({**GUARDED, "mode": "default", "calls": [touch("a")], "after": "ls"}, binary=old_claude)
    assert old.after.split() == ["a"]


@pytest.fixture
def outage(tmp_path):
    """Looks at a deployed machine from a hook of this process, whose authorizer has died."""
    lay_out(GUARDED, tmp_path)
    deployed()(tmp_path)
    machine = machine_for(
        {"env": {"LASTWORD_SEAT": f"{os.getpid()}:1", "CLAUDE_CONFIG_DIR": str(tmp_path / "c")}}, tmp_path
    )
    return lambda **changes: Outage(machine._replace(**changes), load_settings(machine), str(os.getpid()))


def test_a_process_without_the_workers_thread_has_no_mods(outage):
    with ThreadPoolExecutor(1) as pool:
        found = pool.submit(outage).result()
        assert (found.worker_is_down, found.seat_restarts) == (True, False)
        pool.submit(lambda: Path("/proc/thread-self/comm").write_text("hooks-1a")).result()
        found = outage()
        assert (found.worker_is_down, found.seat_restarts) == (False, True)


def test_where_threads_say_nothing_a_seat_that_does_not_restart_shows_it(outage):
    first = outage(version_is_assumed=True)
    assert (first.worker_is_down, first.seat_restarts, first.leave_to_the_seat()) == (False, True, True)
    second = outage(version_is_assumed=True)
    assert (second.worker_is_down, second.seat_restarts) == (True, False)


def test_without_the_worker_every_guard_of_the_organizations_is_missed(tmp_path):
    lay_out(GUARDED, tmp_path)
    settings = load_settings(machine := machine_for({}, tmp_path))
    assert unloaded_guards(machine, settings) == []
    (guard,) = unloaded_guards(machine, settings, worker_is_down=True)
    assert [guard.would_hear(Call(tool, {})) for tool in ("Bash", "Read")] == [True, False]


@pytest.mark.parametrize(
    "change", [{"format": 2}, {"format": True}, {"observe": 1}, {"observe": None}, {"a": 1}]
)
def test_only_a_configuration_that_deploy_wrote_is_read(change):
    stored = {"format": 1, "managed": True, "strict": True, "observe": False, "baseline": True}
    assert parse_config(json.dumps(stored).encode(), "config.json").managed
    with pytest.raises(InputError, match=f"`{next(iter(change))}`"):
        parse_config(json.dumps({**stored, **change}).encode(), "config.json")
