import json
import shutil
import socket
from pathlib import Path

import pytest

from authz.analysis.calls import bash
from authz.cli.main import main
from authz.decision import Verdict, Vote
from authz.log import DecisionLog, read_log

OLD_LOG = Path(__file__).parents[2] / "docs/examples/decisions.jsonl"
PUSH = Vote("policy", "force-push", "deny", "Do not.")
RESET = Vote("policy", "discard-work", "ask", "Sure?")
WAIVED = Vote("policy", "force-push", "allow", "waived: a test")
OBSERVED = Vote("policy", "no-curl", "allow", "observed: it would deny. Do not.")


@pytest.fixture
def gathered(tmp_path):
    def add(machine, user, verdict, *votes, **more):
        log = DecisionLog(tmp_path / machine / "log")
        log.record(bash("ls"), Verdict(verdict, votes), revision="r", user=user, project=f"/{user}", **more)

    add("b", "ann", "deny", PUSH, WAIVED, RESET)
    add("b", "ann", "allow")
    add("b", "ann", "allow", WAIVED)
    add("a", "bob", "deny", PUSH, imposed=False)
    add("a", "bob", "allow", OBSERVED)
    shutil.copytree(tmp_path / "a", tmp_path / "a-again")
    shutil.copy(OLD_LOG, tmp_path / "old.jsonl")
    return tmp_path


def run(capsys, *words):
    assert main(["log", *map(str, words)]) == 0
    return capsys.readouterr().out


def counts(table):
    names = ("calls", "deny", "ask", "would_deny", "waived", "users")
    return [(*(row[key] for key in table["by"]), *(row[name] for name in names)) for row in table["rows"]]


def test_gathered_logs_are_summed_up_by_policy_user_and_project(gathered, capsys):
    summary = json.loads(run(capsys, "--summary", "--file", gathered, "--format", "json"))
    policies, users, projects = map(counts, summary["tables"])
    assert (summary["total"]["calls"], summary["total"]["hosts"]) == (8, 1)
    assert policies == [
        ("force-push", 4, 2, 0, 1, 1, 2),
        ("discard-work", 2, 0, 2, 0, 0, 1),
        ("no-curl", 1, 0, 0, 1, 0, 1),
    ]
    assert users == [(None, 3, 1, 1, 0, 0, 0), ("ann", 3, 1, 0, 0, 1, 1), ("bob", 2, 0, 0, 2, 0, 1)]
    assert [row[0] for row in projects] == ["/ann", "/home/dev/project", "/bob"]


def test_fields_combine_and_filters_apply(gathered, capsys):
    words = (
        "--by",
        "policy",
        "--by",
        "user",
        "--verdict",
        "allow",
        "--file",
        gathered / "a",
        "--file",
        gathered / "b",
    )
    rows = [line.split()[:3] for line in run(capsys, *words).splitlines()[3:]]
    assert rows == [["force-push", "ann", "1"], ["no-curl", "bob", "1"]]


def test_gathered_logs_are_listed_once_in_order_of_time(gathered, capsys):
    times = [
        json.loads(line)["time"] for line in run(capsys, "--file", gathered, "--format", "json").splitlines()
    ]
    assert (len(times), times) == (8, sorted(times))


def test_a_record_names_its_machine(gathered):
    assert {record["host"] for record in read_log(gathered / "a/log")} == {socket.gethostname()}


def test_a_secret_that_an_older_release_logged_is_not_printed(tmp_path, capsys):
    line = OLD_LOG.read_text().splitlines()[0].replace("npm test", "echo swordfish | gh secret set A")
    (file := tmp_path / "old.jsonl").write_text(line)
    for words in ((), ("last",), ("--format", "json")):
        assert "echo REDACTED | gh secret set A" in run(capsys, "--file", file, *words)
