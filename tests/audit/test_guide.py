"""The security guide's commands, the example workflow's steps and the pre-commit hook, as written."""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from chain.live.scenario import lay_out
from tests.support.auditing import lastword

TOP = Path(__file__).parents[2]
GUIDE = (TOP / "docs/guides/security.md").read_text(encoding="utf-8")
REVIEW, GATE, FLEET = re.findall(r"^```sh\n(.*?)^```", GUIDE, re.M | re.S)
SETTINGS = {"permissions": {"deny": ["Bash(kubectl delete *)"]}}
POLICY = """@id("no-helm") @reason("Ask ops.") @match("helm list") @no_match("ls")
forbid (principal, action == Action::"run", resource) when { resource.name == "helm" };
"""


@pytest.fixture
def repository(tmp_path, monkeypatch):
    (folder := tmp_path / "repo/policies").mkdir(parents=True)
    monkeypatch.chdir(folder.parent)
    Path("managed-settings.json").write_text(json.dumps(SETTINGS))
    Path("policies/team.cedar").write_text(POLICY)
    Path("audit-ignores.toml").write_text("version = 1\n")
    return folder.parent


def run(capsys, block, names):
    """Each line's exit status and output, with the guide's paths replaced by `names`."""
    lines = (shlex.split(line.partition(" > ")[0], comments=True)[1:] for line in block.splitlines())
    return [lastword(capsys, *(names.get(word, word) for word in words))[:2] for words in lines]


def test_reviewing_a_machine(repository, tmp_path, capsys):
    lay_out({"managed": SETTINGS}, tmp_path / "laptop")
    done = run(capsys, REVIEW, {"/mnt/laptop": tmp_path / "laptop"})
    assert [status for status, _ in done] == [0, 0, 0, 0, 1]


@pytest.mark.parametrize(
    ("file", "text", "statuses"),
    [
        ("renovate.json", '{"extends": ["config:recommended"]}', [0, 0, 0]),
        ("managed-settings.d/10.json", '{"permissions": {"deny": ["Bash(nc *)"]}}', [0, 0, 0]),
        ("managed-settings.d/10.json", '{"disableBypassPermissionsMode": "disable"}', [0, 1, 1]),
        ("policies/team.cedar", POLICY.replace("helm", "flux"), [0, 0, 1]),
    ],
    ids=["harmless", "tighter", "misplaced", "looser"],
)
def test_the_gate(file, text, statuses, repository, tmp_path, capsys):
    base = shutil.copytree(repository, tmp_path / "base")
    Path(file).parent.mkdir(exist_ok=True)
    Path(file).write_text(text)
    assert [status for status, _ in run(capsys, GATE, {"BASE_CHECKOUT": base})] == statuses


@pytest.mark.parametrize(
    ("text", "is_reported"), [(POLICY, False), (POLICY.replace("helm", "flux"), True), ("forbid (", True)]
)
def test_a_spelling_that_the_repositorys_policies_stop_is_no_finding(text, is_reported, repository, capsys):
    Path("managed-settings.json").write_text(json.dumps({"permissions": {"deny": ["Bash(helm list *)"]}}))
    Path("policies/team.cedar").write_text(text)
    status, report, _ = lastword(capsys, "audit", "--managed", ".")
    assert (status, "evadable-rule" in report) == (0, is_reported)


@pytest.mark.skipif(sys.platform == "win32", reason="The workflow runs on Linux.")
def test_the_workflows_steps_pass_and_then_fail_a_loosening(repository, tmp_path):
    workflow = (TOP / "docs/examples/audit/github-workflow.yml").read_text(encoding="utf-8")
    _install, *steps, compare = re.findall(r"run: \|?(.*\n(?: {10}\S.*\n)*)", workflow)
    commit = "git init -q; git add .; git -c user.name=a -c user.email=a@example.com commit -qm a"
    change = "git update-ref refs/remotes/origin/main HEAD; rm policies/team.cedar"
    script = "\n".join((commit, *(f"({step})" for step in steps), change, compare))
    env = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        **dict.fromkeys(("HOME", "RUNNER_TEMP"), str(tmp_path)),
        "GITHUB_OUTPUT": str(tmp_path / "output"),
        "GITHUB_BASE_REF": "main",
    }
    done = subprocess.run(["bash", "-ec", script], env=env, capture_output=True, text=True)
    assert (done.returncode, (tmp_path / "output").read_text()) == (1, "status=0\n"), done.stderr
    assert "`no-helm` no longer holds" in done.stdout
    assert json.loads(Path("audit.sarif").read_text())["runs"][0]["results"]


def test_the_pre_commit_hook_runs_for_a_misnamed_drop_in():
    files = re.search(r"files: (.*)", (TOP / ".pre-commit-hooks.yaml").read_text())[1]
    names = ["managed-settings.json", "policy/managed-settings.d/10.conf", "README.md"]
    assert [name for name in names if re.search(files, name)] == names[:2]


def test_finding_the_machines_that_do_not_enforce(repository, tmp_path, capsys):
    lay_out({"managed": SETTINGS}, tmp_path / "laptop")
    block = FLEET.replace("snapshot", f"snapshot --root '{tmp_path / 'laptop'}'")
    (saved, _), (status, out) = run(capsys, block, {})
    assert (saved, status) == (0, 1)
    assert "lastword: not deployed" in out
