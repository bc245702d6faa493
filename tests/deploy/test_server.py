"""`deploy --for-server`: settings that reach machines with and without the runtime."""

import json
import os
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs

import pytest

from authz.agents.claude import backstop_hook
from authz.agents.config import Config
from authz.cli.main import main
from authz.deploy import server_hooks
from authz.deploy.server_hooks import RUNTIME, NoRuntime
from authz.deploy.server_settings import with_lastword
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.settings.layers import load_settings
from tests.support.deploying import deploy, deployed, ids
from tests.support.scenarios import mod, touch

REMEDY = 'Run `it\'s` $(touch x) ${HOME} #> "Café" \u2019 100% \\n\nnow.'
BLOCK, REPORT = NoRuntime(True, REMEDY), NoRuntime(False, REMEDY)
OWN_HOOK = {"type": "command", "command": "audit-it"}
DROP_IN = {
    "extraKnownMarketplaces": {"lastword": {"source": {"source": "directory", "path": RUNTIME}}},
    "enabledPlugins": {"lastword@lastword": True},
    "hooks": backstop_hook.hooks(RUNTIME, Config(managed=True)),
}


def written(folder, settings, *options):
    lay_out({}, folder)
    (old := folder / "old.json").write_text(json.dumps(settings))
    report = deploy(folder, "--server-managed", old, "--for-server", new := folder / "new.json", *options)
    return report, json.loads(new.read_text()) if new.exists() else None


def test_the_organizations_keys_stay_and_copies_of_the_drop_ins_go(tmp_path):
    own = {"env": {"API_TOKEN": "ghp_" + "a" * 36}, "prependPlugins": ["guard@org"]}
    hooks = {"PreToolUse": [{"hooks": [OWN_HOOK, *DROP_IN["hooks"]["PreToolUse"][0]["hooks"]]}]}
    report, new = written(tmp_path, {**own, **DROP_IN, "hooks": hooks})
    assert (report["exit"], ids(report["warnings"])) == (0, ["sources-merged", "unreported"])
    assert (new["env"], new["managedSourcesBehavior"]) == (own["env"], "merge")
    assert new["prependPlugins"] == ["sec-default@builtin", "lastword@lastword", "guard@org"]
    assert (new["enabledPlugins"], new["extraKnownMarketplaces"]) == ({}, {})
    assert new["hooks"]["PreToolUse"][0] == {"hooks": [OWN_HOOK]}
    assert with_lastword(with_lastword(new, BLOCK), REPORT) == with_lastword(new, REPORT)


@pytest.mark.parametrize(
    ("settings", "refusal"),
    [
        ({"disableAllHooks": True}, "hooks-disabled"),
        ({"strictKnownMarketplaces": []}, "marketplace-not-allowed"),
        (
            {"strictKnownMarketplaces": [{"source": "pathPattern", "pathPattern": "^/srv/"}]},
            "marketplace-not-allowed",
        ),
        (
            {"blockedMarketplaces": [{"source": "pathPattern", "pathPattern": ".*"}]},
            "marketplace-not-allowed",
        ),
    ],
)
def test_settings_that_would_keep_lastword_off_are_refused(tmp_path, settings, refusal):
    report, new = written(tmp_path, settings)
    assert (report["exit"], ids(report["refusals"]), new) == (1, [refusal], None)


@pytest.mark.parametrize(
    ("settings", "options"),
    [
        ([], ()),
        *(({"hooks": hooks}, ()) for hooks in ([1], {"PreToolUse": {}}, {"PreToolUse": [{}]})),
        ({"prependPlugins": "a"}, ()),
        ({}, ("--without-runtime", "block")),
        ({}, ("--report-to", "https://example.com/#>")),
        ({}, ("--apply",)),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, capsys, settings, options):
    report, new = written(tmp_path, settings, *options)
    assert (report["exit"], new) == (2, None)
    assert "internal error" not in capsys.readouterr().err


def test_the_drop_in_stays_in_force_and_a_copy_of_it_on_the_server_is_reported(tmp_path, capsys):
    lay_out({}, tmp_path)
    _, new = written(tmp_path, {"model": "opus"})
    (refusal,) = deploy(tmp_path, "--server-managed", tmp_path / "old.json")["refusals"]
    assert "--for-server" in refusal["fix"]
    plan = deploy(tmp_path, "--server-managed", tmp_path / "new.json")
    assert (plan["refusals"], plan["mods"][1]["id"]) == ([], "lastword@lastword")
    for settings, is_reported in ((DROP_IN, True), (new, False)):
        (tmp_path / "old.json").write_text(json.dumps(settings))
        main(["audit", "--server-managed", str(tmp_path / "old.json")])
        assert ("--for-server" in capsys.readouterr().out) == is_reported


def test_a_failed_export_is_not_taken_for_no_settings(tmp_path):
    lay_out({"files": {"/old.json": "\n"}}, tmp_path)
    report = deploy(
        tmp_path, "--server-managed", tmp_path / "old.json", "--for-server", tmp_path / "new.json"
    )
    assert (report["exit"], (tmp_path / "new.json").exists()) == (2, False)


def test_merging_the_drop_in_admits_no_hosts_policy(tmp_path):
    lay_out({}, tmp_path)
    deploy(tmp_path, "--apply")
    written(tmp_path, {"permissions": {"deny": ["WebFetch"]}})
    machine = machine_for({}, tmp_path)._replace(host_policy='{"permissions": {"allow": ["Bash"]}}')
    for name, rules in ((None, ["Bash"]), ("old.json", ["WebFetch"]), ("new.json", ["WebFetch"])):
        settings = load_settings(machine._replace(server_managed=name and tmp_path / name))
        assert [rule.text for rule in settings.rules] == rules


@pytest.fixture(params=["sh", "bash", pytest.param("pwsh", marks=pytest.mark.live)])
def run_hook(request, tmp_path, monkeypatch):
    """Run an event's hook in a shell, with the backstop looked for in `tmp_path`."""
    is_posix = request.param != "pwsh"
    shell = (
        [request.param] if is_posix else [request.getfixturevalue("pwsh"), "-NoProfile", "-NonInteractive"]
    )
    monkeypatch.setattr(
        server_hooks, "_SCRIPT", str(tmp_path / ("backstop" if request.param == "sh" else "no"))
    )
    monkeypatch.setattr(server_hooks, "_PROGRAM", str(tmp_path / "backstop"))

    def run(no_runtime, event, **env):
        command = server_hooks.hooks(no_runtime)[event][0]["hooks"][0]["command"]
        env |= {"PATH": "/usr/bin:/bin", "HOME": str(tmp_path), "CLAUDE_PID": str(os.getpid())}
        env["DOTNET_SYSTEM_GLOBALIZATION_INVARIANT"] = "1"
        done = subprocess.run(
            [*shell, "-c", command], input='"é"'.encode(), env=env, cwd=tmp_path, capture_output=True
        )
        assert not done.stderr
        return done.returncode, json.loads(done.stdout or "null")

    return run


def test_without_the_runtime_the_person_is_told_and_the_admin_too(run_hook):
    posted = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(
                (self.path, parse_qs(self.rfile.read(int(self.headers["content-length"])).decode()))
            )
            self.send_error(500)

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/it's?a=1&b=2"
        status, output = run_hook(REPORT._replace(url=url), "SessionStart")
    assert status == 0 and output["systemMessage"].endswith(REMEDY)
    assert [(path, sorted(fields)) for path, fields in posted] == [("/it's?a=1&b=2", ["host", "user"])]
    assert run_hook(REPORT, "PreToolUse") == (0, None)
    denial = run_hook(BLOCK, "PreToolUse")[1]["hookSpecificOutput"]
    assert denial["permissionDecision"] == "deny" and denial["permissionDecisionReason"].endswith(REMEDY)


def test_with_the_runtime_the_backstop_decides_unless_the_seat_has_loaded(run_hook, tmp_path):
    (tmp_path / "backstop").write_text("#!/bin/sh\ncat\nexit 2\n")
    (tmp_path / "backstop").chmod(0o755)
    assert run_hook(BLOCK, "SessionStart") == (0, None)
    assert run_hook(BLOCK, "PreToolUse", LASTWORD_SEAT="1:1") == (2, "é")
    assert run_hook(BLOCK, "PreToolUse", LASTWORD_SEAT=f"{os.getpid()}:1") == (0, None)


# The sandbox has no login, so there the settings are a managed file.
@pytest.mark.live
@pytest.mark.parametrize("binary", ["claude", "old_claude"])
@pytest.mark.parametrize(("choice", "outcome"), [(BLOCK, "stops"), (REPORT, "runs")])
def test_claude_code_without_the_runtime(request, binary, choice, outcome):
    machine = {"managed": with_lastword({}, choice), "mode": "acceptEdits", "calls": [touch()]}
    seen = observe(machine, request.getfixturevalue(binary))
    assert (seen.calls[0].effect, REMEDY in seen.texts[0]) == (outcome == "runs", outcome == "stops")
    assert "It is not installed here" in json.dumps(seen.run.messages)


@pytest.mark.live
@pytest.mark.parametrize("merges", [True, False])
def test_claude_code_with_the_runtime(claude, old_claude, merges):
    def prepare(root):
        deployed()(root)
        if not merges:
            (root / "etc/claude-code/managed-settings.d/00-lastword.json").unlink()

    guard = mod("on('tool.check', ($, e, next) => next(e))")
    machine = {
        "managed": with_lastword({}, BLOCK),
        "mode": "acceptEdits",
        "mods": {"a": guard} if merges else {},
    }
    calls = [touch("lastword-canary"), touch()]
    seen = observe({**machine, "calls": calls}, claude if merges else old_claude, prepare=prepare)
    assert [call.effect for call in seen.calls] == [False, True]
    assert ("lastword: The policy" if merges else "lastword backstop: The policy") in seen.texts[0]
    assert "not installed" not in json.dumps(seen.run.messages)
