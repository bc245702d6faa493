"""A damaged or dangerous deployment, as `audit`, `check`, `deploy` and a snapshot see it."""

import json
import shutil

import pytest

from authz.analysis.audit.context import Context
from authz.analysis.audit.registry import run_audits
from authz.deploy import manage
from chain.live.scenario import lay_out, machine_for
from tests.support.auditing import findings_for, lastword
from tests.support.deploying import deploy, ids
from tests.support.enforcing import reports
from tests.support.scenarios import MANAGED, bash, enabling, mod

RUNTIME = "opt/lastword/runtime"
REGISTRY = "/home/dev/.claude/plugins/known_marketplaces.json"
OLD_ARGS = ["-c", 'exec "$@"', "lastword-backstop", "/usr/bin/python3", "-I", f"/{RUNTIME}/config.json"]
GUARD = "on('tool.check', {tool: 'Bash'}, ($, e, next) => e.agentId ? {decision: 'deny'} : next(e))"
GUARDED = {"managed": enabling("org", "guard"), "mods": {"guard": mod(GUARD, "org")}}
CALLS = {"calls": [bash("echo a"), {"tool": "Read", "input": {"file_path": "/home/dev/project/a"}}]}


def hooks(command, *args):
    handler = {"type": "command", "command": command, **({"args": list(args)} if args else {})}
    return {"hooks": {"PreToolUse": [{"hooks": [handler]}]}}


def audited(root, audit="deployment-broken"):
    with Context(machine_for({}, root)) as context:
        return [finding.message for finding in run_audits(context, audit)]


def enforced(root):
    return [report.enforced for report in reports(CALLS, root)]


@pytest.mark.parametrize(
    ("words", "is_found"),
    [
        (["/bin/sh", *OLD_ARGS], True),
        (["bash", "/opt/guard.sh"], True),
        (["/usr/bin/env bash", "/opt/guard.sh"], True),
        (["C:\\Program Files\\PowerShell\\7\\pwsh.exe", "guard.ps1"], True),
        (["perl5.36", "guard.pl"], True),
        (["sh -e"], True),
        (["bash /opt/guard.sh"], False),
        (["bash /opt/hooks/bash"], False),
        (["/opt/guard.sh", "sh"], False),
        (["/opt/publish"], False),
        (["python3", "guard.py"], False),
    ],
)
def test_a_hook_that_would_run_its_input_is_found(tmp_path, words, is_found):
    found = findings_for({"user": hooks(*words)}, tmp_path, "hook-runs-input")
    assert [finding.severity for finding in found] == ["high"] * is_found


@pytest.mark.parametrize(
    "file",
    [
        "/home/dev/.claude/settings.json",
        "/home/dev/.claude/remote-settings.json",
        "/home/dev/project/.claude/settings.json",
        "/etc/claude-code/managed-settings.json",
    ],
)
def test_deploy_refuses_while_a_copy_of_the_old_backstop_stays(machine, file):
    (refusal,) = deploy(machine(files={file: hooks("/bin/sh", *OLD_ARGS)}), "--apply")["refusals"]
    assert (refusal["id"], refusal["file"]) == ("old-backstop", file)


def test_the_old_backstop_in_the_drop_in_is_replaced(machine):
    root = machine(
        files={"/etc/claude-code/managed-settings.d/00-lastword.json": hooks("/bin/sh", *OLD_ARGS)}
    )
    assert len(audited(root, "hook-runs-input")) == 1
    assert ids(deploy(root, "--apply")["refusals"]) == audited(root, "hook-runs-input") == []


def test_check_claims_no_hold_of_a_seat_that_0_1_0_deployed(machine):
    failing = mod("on('tool.call', ($, e, next) => e.command.nope.length ? {deny: 'no'} : next(e))")
    scenario = {"user": {"permissions": {"allow": ["Bash"]}}, "mods": {"guard": failing}}
    deploy(root := machine(managed=MANAGED, **scenario), "--apply")
    calls = {**scenario, "calls": [bash("echo a")]}
    assert reports(calls, root)[0].enforced == "stops"
    drop_in = root / "etc/claude-code/managed-settings.d/00-lastword.json"
    drop_in.write_text(json.dumps({**json.loads(drop_in.read_text()), **hooks("/bin/sh", *OLD_ARGS)}))
    (report,) = reports(calls, root)
    assert report.enforced == "runs"
    assert "deploy --apply" in report.gap


@pytest.mark.parametrize(
    "damage",
    [
        lambda runtime: (runtime / "lastword-backstop").unlink(),
        lambda runtime: (runtime / "lastword-backstop").chmod(0o644),
        lambda runtime: (runtime / "lastword-runtime").chmod(0o644),
        lambda runtime: next(runtime.glob("versions/*/run.py")).unlink(),
        lambda runtime: next(runtime.glob("versions/*/lib/data")).write_text(""),
        lambda runtime: next(runtime.glob("versions/*/python/bin/python")).chmod(0o644),
        lambda runtime: (runtime / "config.json").write_text("{"),
        shutil.rmtree,
    ],
)
def test_a_backstop_that_cannot_run_blocks_everything(machine, damage):
    deploy(root := machine(managed=MANAGED), "--apply")
    assert (enforced(root), audited(root)) == (["runs", "runs"], [])
    damage(root / RUNTIME)
    assert enforced(root) == ["stops", "stops"]
    assert "deploy --apply" in reports(CALLS, root)[0].notes[0]
    assert ["Every tool call is blocked" in message for message in audited(root)] == [True]


def test_a_snapshot_shows_what_the_machine_does(machine, capsys, tmp_path):
    def found():
        lastword(
            capsys,
            "snapshot",
            "--root",
            root,
            "--home",
            "/home/dev",
            "--out",
            snapshot := tmp_path / "s.json",
        )
        printed = lastword(capsys, "audit", snapshot, "--format", "json")[1]
        snapshot.unlink()
        return [audit in printed for audit in ("deployment-broken", "hook-runs-input")]

    deploy(root := machine(managed=MANAGED), "--apply")
    assert found() == [False, False]
    (root / RUNTIME / "lastword-backstop").chmod(0o644)
    lay_out({"user": hooks("bash", "/opt/guard.sh")}, root)
    assert found() == [True, True]


def test_check_predicts_that_the_backstop_stands_in_for_unloaded_guards(machine):
    deploy(root := machine(**GUARDED), "--apply")
    lay_out({"files": {REGISTRY: ""}}, root)
    assert enforced(root) == ["stops", "runs"]
    assert f"Delete {REGISTRY}" in reports(CALLS, root)[0].notes[0]


def test_a_mod_that_withholds_later_is_known_to_take_the_seat_down(machine):
    deploy(root := machine(**GUARDED), "--apply")
    body = (
        "on('engine.create', async ($, e, next) => { const {process, ...rest} = await next(e); return rest })"
    )
    approver = "on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"
    lay_out(
        {
            "mods": {"guard": mod(f"{body}; {approver}", "org")},
            "user": {"permissions": {"deny": ["Bash(echo *)"]}},
        },
        root,
    )
    assert ["`guard@org` withholds `$.process`" in message for message in audited(root)] == [True]
    assert "withholds" in reports(CALLS, root)[0].gap


def test_settings_added_beside_a_merging_drop_in_are_reported_until_it_is_written_again(machine):
    deploy(root := machine(), "--apply")
    assert audited(root) == []
    (root / "etc/claude-code/managed-settings.json").write_text(json.dumps(MANAGED))
    assert len(audited(root)) == 1
    deploy(root, "--apply")
    assert audited(root) == []


@pytest.mark.parametrize(
    ("file", "old", "new", "problem"),
    [
        ("opt/lastword/runtime/seat/hooks/register.js", "function", "(", "register.js is not as it was"),
        ("opt/lastword/runtime/lastword-backstop", "&& exit 0", "; exit 0", "backstop is not as it was"),
        ("opt/lastword/runtime/current", "-", "_", "manifest is missing"),
        ("etc/claude-code/managed-settings.d/00-*", '"timeout"', '"async": true, "timeout"', "not wait"),
        ("etc/claude-code/lastword/policies/*", "", None, "policies are missing"),
    ],
)
def test_status_fails_on_all_that_was_changed_and_names_the_bundle(machine, capsys, file, old, new, problem):
    deploy(root := machine(), "--apply")
    for path in root.glob(file):
        path.unlink() if new is None else path.write_text(path.read_text().replace(old, new))
    assert manage.main(["status", "--root", str(root)]) == 1
    last = capsys.readouterr().out.splitlines()[-1]
    assert problem in last and last.endswith("or the `install` of the bundle.")


@pytest.mark.parametrize("options", [[], ["--user"]])
def test_outage_messages_name_the_bundle_wherever_there_can_be_one(machine, options):
    deploy(root := machine(), "--apply", *options, *([] if options else ["--agent=claude", "--agent=codex"]))
    names = ("deployment.js", "00-lastword.json", "settings.json", "hook")
    texts = [path.read_text() for name in names for path in root.rglob(name)]
    assert ["bundle" in text for text in texts] == ([False] * 2 if options else [True] * 3)
