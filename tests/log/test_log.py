import errno
import json
import os
import shutil
import stat
import subprocess
import sys

import pytest

from authz.analysis.calls import bash
from authz.decision import Verdict, Vote
from authz.log import DecisionLog, log_folder, read_log
from chain.errors import InputError, Place
from chain.trace import Call

ALLOWED = Verdict("allow", ())
DENIED = Verdict(
    "deny", (Vote("mod", "yes@org", "allow"), Vote("policy", "no-push", "deny", "Do not.", Place("a", 3)))
)


@pytest.fixture
def folder(site):
    return site.path(log_folder(site.machine().config_dir))


def add(log, command="ls", verdict=ALLOWED, **more):
    return log.record(bash(command), verdict, revision="r1", **more)


def commands(folder, on_damage=lambda place: pytest.fail(f"damage at {place}")):
    return [record["input"]["command"] for record in read_log(folder, on_damage)]


def test_a_record_holds_the_whole_decision_and_is_private(folder):
    call = Call("Bash", {"command": "git push"}, agent="a1")
    name = DecisionLog(folder).record(call, DENIED, revision="r1", session="s1", final=bash("git push -f"))
    (record,) = read_log(folder)
    expected = {
        "lastword_log": 1,
        "id": name,
        "session": "s1",
        "agent": "a1",
        "verdict": "deny",
        "revision": "r1",
    }
    assert record.items() >= expected.items()
    assert (record["input"], record["final_input"]) == (call.input, {"command": "git push -f"})
    assert list(record["votes"][1].values()) == ["policy", "no-push", "deny", "Do not.", "a:3"]
    assert [stat.S_IMODE(path.stat().st_mode) for path in (folder, *folder.iterdir())] == [0o700, 0o600]


def test_a_secret_in_a_reason_or_a_hook_never_reaches_the_disk(folder):
    votes = (Vote("mod", "m@org", "deny", "saw hunter2x"), Vote("hook", "notify --token other3y", "deny"))
    add(DecisionLog(folder), "login --password hunter2x", Verdict("deny", votes))
    (text,) = (path.read_text() for path in folder.iterdir())
    assert "hunter2x" not in text
    assert "other3y" not in text
    assert [item["field"] for item in json.loads(text)["redacted"]] == [
        "input.command",
        "votes.0.reason",
        "votes.1.source",
    ]


def test_rotation_keeps_the_newest_records_in_order(folder):
    log = DecisionLog(folder, max_bytes=1000, kept=3)
    for number in range(50):
        add(log, str(number))
    kept = commands(folder)
    assert len(list(folder.iterdir())) == 3
    assert kept == [str(number) for number in range(50 - len(kept), 50)]


def test_concurrent_sessions_lose_and_mix_nothing_across_rotations(folder):
    program = """
import sys
from authz.analysis.calls import bash
from authz.decision import Verdict
from authz.log import DecisionLog
log = DecisionLog(sys.argv[1], max_bytes=100_000, kept=1000)
for n in range(200):
    assert log.record(bash(f"{sys.argv[2]} {n} " + "x " * 3000), Verdict("allow", ()), revision="r")
"""
    writers = [subprocess.Popen([sys.executable, "-c", program, folder, name]) for name in "abcd"]
    assert [writer.wait() for writer in writers] == [0] * 4
    seen = [command.split()[:2] for command in commands(folder)]
    for name in "abcd":
        assert [int(number) for writer, number in seen if writer == name] == list(range(200))


def test_a_full_disk_loses_one_record_and_the_next_says_so(folder, monkeypatch):
    log, write = DecisionLog(folder), os.write
    with monkeypatch.context() as full:
        full.setattr(os, "write", lambda descriptor, line: write(descriptor, line[:30]))
        assert add(log, "lost") is None
    assert log.failure == f"{folder}: No space left on device"
    add(log, "kept")
    damaged = []
    assert [(r["input"]["command"], r["lost_before"]) for r in read_log(folder, damaged.append)] == [
        ("kept", 1)
    ]
    assert [place.line for place in damaged] == [1]


def test_a_file_that_cannot_be_created_gives_the_cause(folder, monkeypatch):
    def no_room(*_):
        raise OSError(errno.EDQUOT, "Disk quota exceeded")

    log = DecisionLog(folder)
    with monkeypatch.context() as full:
        full.setattr(os, "open", no_room)
        assert add(log) is None
    assert log.failure == f"{folder}: Disk quota exceeded"


def test_a_folder_that_cannot_be_made_raises_nothing(site):
    assert add(DecisionLog(site.write("/file") / "log")) is None


def test_the_log_comes_back_after_it_is_deleted(folder):
    add(log := DecisionLog(folder))
    shutil.rmtree(folder)
    add(log, "again")
    assert commands(folder) == ["again"]


def test_a_link_or_a_pipe_in_place_of_a_file_is_passed_over(site, folder):
    folder.mkdir(parents=True)
    (folder / "decisions-000001.jsonl").symlink_to(target := site.write("/target"))
    add(DecisionLog(folder), "one")
    os.mkfifo(folder / "decisions-000003.jsonl")
    add(DecisionLog(folder), "two")
    assert (commands(folder), target.read_text()) == (["one", "two"], "")


def test_a_time_with_an_offset_is_read_in_utc(folder):
    add(DecisionLog(folder))
    (file,), (record,) = folder.iterdir(), read_log(folder)
    times = ("2030-01-31T13:45:58.281+05:30", "2030-01-31 08:15:58.281Z", "soon")
    file.write_text("".join(json.dumps({**record, "time": time}) + "\n" for time in times))
    damaged = []
    assert [each["time"] for each in read_log(folder, damaged.append)] == ["2030-01-31T08:15:58.281Z"] * 2
    assert damaged == [Place(str(file), 3)]


def test_a_newer_format_is_refused(site):
    with pytest.raises(InputError, match=r"new.jsonl:1: it has format 2"):
        list(read_log(site.write("/new.jsonl", '{"lastword_log": 2}\n')))


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ([], ["ls", "git push", "echo É"]),
        (["--verdict", "deny"], ["git push"]),
        (["--source", "no-push"], ["git push"]),
        (["--session", "tw"], ["git push", "echo É"]),
        (["--tool", "Read"], []),
        (["--grep", "é"], ["echo É"]),
        (["--grep", "command"], []),
        (["--since", "1h", "--last", "1"], ["echo É"]),
        (["--until", "2020-01-01"], []),
    ],
)
def test_filters(site, folder, capsys, words, expected):
    log = DecisionLog(folder)
    add(log, session="one")
    add(log, "git push", DENIED, session="two")
    add(log, "echo É", session="two")
    status, output, _ = site.lastword(capsys, "log", "--format", "json", *words)
    assert (status, [json.loads(line)["input"]["command"] for line in output.splitlines()]) == (0, expected)


def test_one_decision_is_explained_and_its_text_stays_text(site, folder, capsys):
    name = add(DecisionLog(folder), "git push \x1b[2J", DENIED, imposed=False)
    listing, explained, last = (
        site.lastword(capsys, "log", *words)[1] for words in ([], [name[:6]], ["last"])
    )
    assert "[no-push, not imposed]" in listing
    assert explained == last
    assert explained.index("deny    policy no-push  a:3") < explained.index("allow   mod yes@org")
    assert "\x1b" not in listing + explained


def test_bad_usage_names_its_cause(site, folder, capsys):
    assert "no decision log" in site.lastword(capsys, "log")[2]
    add(DecisionLog(folder))
    for words, message in ((["zz"], "no decision fits `zz`"), (["--since", "soon"], "`soon` is not a time")):
        status, _, error = site.lastword(capsys, "log", *words)
        assert (status, message in error) == (2, True)
