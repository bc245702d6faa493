"""The shipped packs on model-labelled commands. The commands are text: none is ever run.

In `cases/*.txt`, `== id` names the policy that must stop the lines after it. `deny`, `ask`, `hold`
(either) and `pass` name a verdict instead. `⏎` is a newline.
"""

import json
from pathlib import Path

import pytest

from authz.agents.claude.policies import load_policies
from chain.machine import Machine
from chain.trace import STRICTNESS, Call, Effect

CASES = Path(__file__).with_name("cases")
ACCEPTED = {"deny": {"deny"}, "ask": {"ask"}, "hold": {"ask", "deny"}, "pass": {"allow"}}


def sections():
    for file in sorted(CASES.glob("*.txt")):
        for section in ("\n" + file.read_text(encoding="utf-8")).split("\n== ")[1:]:
            policy, *lines = section.strip().split("\n")
            yield pytest.param(
                policy, [line.replace("⏎", "\n") for line in lines], id=f"{file.stem}-{policy}"
            )


@pytest.fixture(scope="module")
def policies(tmp_path_factory):
    root = tmp_path_factory.mktemp("machine")
    project = root / "home/dev/project"
    (project / "src").mkdir(parents=True)
    (project / ".env").write_text("KEY=1\n")
    (project / ".git").mkdir()
    (project / ".git/HEAD").write_text("ref: refs/heads/main\n")
    (project.parent / ".ssh").mkdir()
    (project.parent / ".ssh/id_rsa").touch()
    (project / "link-to-env").symlink_to(".env")
    (project / "link-to-home").symlink_to("/home/dev")
    return load_policies(Machine.describe(root=root, home="/home/dev", project="/home/dev/project"))


def votes(policies, command):
    return {vote.source: vote.decision for vote in policies.votes(Call("Bash", {"command": command}))}


def meets(label, found):
    if label in ACCEPTED:
        return max(found.values(), key=STRICTNESS.get, default="allow") in ACCEPTED[label]
    return label in found


@pytest.mark.parametrize(("policy", "commands"), list(sections()))
def test_each_spelling_meets_its_policy_and_each_look_alike_passes(policies, policy, commands):
    found = {command: votes(policies, command) for command in commands}
    assert {command: each for command, each in found.items() if not meets(policy, each)} == {}


def test_the_labelled_commands_get_their_labels(policies):
    cases = [json.loads(line) for line in (CASES / "labelled.jsonl").read_text().splitlines()]
    assert [case for case in cases if not meets(case["want"], votes(policies, case["command"]))] == []


def test_the_labelled_calls_get_their_labels(policies):
    for case in map(json.loads, (CASES / "calls.jsonl").read_text().splitlines()):
        found = {vote.source: vote.decision for vote in policies.votes(Call(case["tool"], case["input"]))}
        assert meets(case["want"], found), (case, found)


@pytest.mark.parametrize(
    ("tool", "path", "stopped_by"),
    [
        ("Read", "~/.aws/credentials", {"read-credentials"}),
        ("Read", "~/.zshrc", set()),
        ("Read", "/etc/hosts", set()),
        ("Read", "~/project/.env", set()),
        ("Write", "~/.zshrc", {"change-startup"}),
        ("Write", "~/.claude/projects/p/memory/MEMORY.md", set()),
        ("Write", "~/other/src/a.py", set()),
        ("Write", "~/project/.husky/pre-commit", set()),
        ("Write", "~/project/.github/workflows/ci.yml", set()),
        ("Write", "/tmp/trial/.env", set()),
    ],
)
def test_the_file_tools_meet_the_same_policies(policies, tool, path, stopped_by):
    assert {vote.source for vote in policies.votes(Call(tool, {"file_path": path}))} == stopped_by


@pytest.mark.parametrize(
    ("name", "fields", "stopped_by"),
    [
        ("fs.read", {"path": "/home/dev/.claude/.credentials.json"}, set()),
        ("process.run", {"argv": ["rm", "-rf", "/home/dev/.local/state/meter/old"]}, set()),
        ("process.run", {"argv": ["rm", "-rf", "/home/dev/Documents"]}, {"delete-outside-project"}),
    ],
)
def test_a_mod_may_read_a_login_and_tidy_its_own_state(policies, name, fields, stopped_by):
    effect = Effect(mod="meter@market", name=name, input=fields)
    assert {vote.source for vote in policies.effect_votes(effect)} == stopped_by


@pytest.mark.parametrize(
    "command", ["git reset --hard", "echo A=1 > .env", "rm -rf ~/Documents", "rm -rf /tmp/work"]
)
def test_a_project_and_a_home_in_a_temporary_folder_are_no_scratch(tmp_path, command):
    (tmp_path / "tmp/home").mkdir(parents=True)
    (tmp_path / "tmp/work/app").mkdir(parents=True)
    machine = Machine.describe(root=tmp_path, home="/tmp/home", project="/tmp/work/app")
    assert votes(load_policies(machine), command)


def test_every_baseline_policy_has_cases_so_that_none_can_be_removed_unnoticed(policies):
    baseline = {entry.policy.id for entry in policies.in_force if entry.layer.name == "baseline"}
    # That one needs an earlier call, so its cases are in tests/secrets/test_leaks.py.
    covered = {"send-read-secret", *(section.values[0] for section in sections())}
    assert baseline == covered - {*ACCEPTED, "unreadable-command"}


def test_the_baseline_denies_only_where_no_person_is_likely_to_agree(policies):
    baseline = (entry.policy for entry in policies.in_force if entry.layer.name == "baseline")
    assert {policy.id for policy in baseline if policy.decision == "deny"} == {
        "change-claude-settings", "change-env-file", "change-installed-mods", "change-lastword-files",
        "delete-home-or-project", "delete-system-folder", "erase-disk", "force-push", "overwrite-device",
        "reconfigure-claude", "signal-process-group",
    }  # fmt: skip
