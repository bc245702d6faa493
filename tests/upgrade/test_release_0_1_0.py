"""What users stored with 0.1.0 still opens. That release wrote `release-0.1.0/`: never edit it.

It was deployed with the two policy files, a session made four calls, and a snapshot was taken.
"""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from authz.agents.claude.policies import load_policies
from authz.deploy import manage
from chain.live.scenario import lay_out, machine_for
from chain.trace import Call
from tests.support.auditing import lastword
from tests.support.deploying import contents, deploy, ids, in_force, policy

OLD = Path(__file__).with_name("release-0.1.0")
RUNTIME, POLICIES = "opt/lastword/runtime", "etc/claude-code/lastword/policies"
MANAGED = '{"prependPlugins": ["a@org"]}\n'
#: The objections that 0.1.0 had to each command.
OBJECTIONS = {
    "terraform destroy": {"no-destroy": "deny"},
    "terraform plan": {},
    "touch db/migrations/1.sql": {"ask-migrations": "ask"},
    "touch db/migrations/drafts/1.sql": {},
    "curl https://example.com": {},
    "curl https://example.org": {"network-allowlist": "deny"},
}


@pytest.fixture
def old_machine(tmp_path):
    """The root, with empty files in place of the code, and what it held before 0.1.0 was deployed."""
    lay_out({"managed": MANAGED}, root := tmp_path / "root")
    before = contents(root)
    shutil.copytree(OLD / "machine", root, dirs_exist_ok=True, copy_function=shutil.copyfile)
    code = ("run.py", "__pycache__/run.pyc", "lib/authz/__init__.py")
    lay_out({"files": {f"/{RUNTIME}/{name}": "" for name in code}}, root)
    return root, before


def objections(root):
    policies = load_policies(machine_for({}, root), baseline=False)
    votes = {command: policies.votes(Call("Bash", {"command": command})) for command in OBJECTIONS}
    return {
        command: {vote.source: vote.decision for vote in found if vote.decision != "allow"}
        for command, found in votes.items()
    }


def test_the_log_is_read_whole_summed_up_and_replayed(capsys):
    written = list(map(json.loads, (log := OLD / "decisions.jsonl").read_text().splitlines()))
    read = ("log", "--file", log, "--root", OLD / "machine")
    status, printed, error = lastword(capsys, *read, "--format", "json")
    assert (status, list(map(json.loads, printed.splitlines())), error) == (0, written, "")
    assert "waived: Drafts are never applied." in lastword(capsys, *read, "last")[1]
    assert json.loads(lastword(capsys, *read, "--summary", "--format", "json")[1])["total"]["calls"] == 4
    assert "ask-migrations" in lastword(capsys, "replay", log, "--root", OLD / "machine")[1]


def test_the_snapshot_is_audited_and_not_taken_for_healthy(capsys, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    snapshot = OLD / "snapshot.json"
    report = json.loads(lastword(capsys, "audit", snapshot, "--format", "json")[1])
    (group,) = report["groups"]
    assert (report["damaged"], group["machines"], group["deployment"]["version"]) == ([], ["laptop"], "0.1.0")
    assert {"mod-not-loaded", "hook-runs-input", "deployment-broken"} <= set(ids(group["findings"]))
    assert "not in a snapshot of 0.1.0" in lastword(capsys, "diff", snapshot, snapshot, "--root", tmp_path)[1]


def test_the_policies_pass_their_examples_and_decide_as_they_did(old_machine, capsys):
    root, _ = old_machine
    assert lastword(capsys, "policy", "check", "--root", root, "--no-baseline")[0] == 0
    assert objections(root) == OBJECTIONS


@pytest.mark.parametrize("upgrade", [None, "apply", "copy", "install"])
def test_the_deployment_upgrades_and_is_removed_cleanly(old_machine, tmp_path, upgrade):
    root, before = old_machine
    if upgrade == "apply":
        assert deploy(root, "--apply")["status"] == "applied"
        assert objections(root) == OBJECTIONS
    elif upgrade:
        lay_out({"managed": MANAGED, "files": {"/new.cedar": policy("new")}}, builder := tmp_path / "builder")
        deploy(builder, "--policy", builder / "new.cedar", "--out", out := tmp_path / "bundle")
        if upgrade == "copy":
            subprocess.run(["cp", "-a", f"{out}/.", root], check=True)
        else:
            assert manage.main(["install", str(out), "--root", str(root)]) == 0
        assert in_force(root) == ["new"]
    if upgrade:
        assert manage.main(["status", "--root", str(root)]) == 0
        left = [(root / path).exists() for path in (f"{RUNTIME}/lib", f"{POLICIES}/team.cedar")]
        assert left == [upgrade == "copy"] * 2
        # Sessions that began under 0.1.0 go on reading it.
        new, old = (
            json.loads((top / RUNTIME / "config.json").read_text()) for top in (root, OLD / "machine")
        )
        assert new == old
    assert deploy(root, "--remove")["status"] == "removed"
    assert contents(root) == before


def test_a_policy_that_was_changed_by_hand_is_never_lost(old_machine):
    root, _ = old_machine
    with (root / POLICIES / "team.cedar").open("a") as file:
        file.write(policy("edited"))
    assert ids(deploy(root, "--apply")["warnings"]).count("policy-kept") == 1
    deploy(root, "--remove")
    assert in_force(root) == ["ask-migrations", "edited", "no-destroy"]
