import gzip
import json
import subprocess
import sys

import pytest

from authz.analysis.calls import bash
from authz.analysis.replay import inputs, replay
from authz.decision import Verdict
from authz.log import DecisionLog
from chain.live.sandbox import observe
from chain.live.scenario import lay_out
from chain.trace import Call
from tests.support.deploying import deploy
from tests.support.policies import HOME, PROJECT, forbid, no_program, waive
from tests.support.scenarios import mod
from tests.support.transcripts import SAMPLE, SCENARIO

COMMANDS = "ls\ngit push -f\n\n# a note\nmake\ngit reset --hard\ngit push --force\n"
NO_PROMPTS = ("--permission-mode", "bypassPermissions")


@pytest.fixture
def replayed(site, capsys):
    def run(*words):
        status, output, error = site.lastword(capsys, "replay", *words, "--format", "json")
        assert output, error
        return {**json.loads(output), "status": status}

    return run


@pytest.fixture
def small_pieces(monkeypatch):
    monkeypatch.setattr(inputs, "PIECE_BYTES", {"commands": 23, "json": 700})
    monkeypatch.setattr(replay, "_WORTH_A_POOL", 0)


def said_in(command, cwd=PROJECT, session="s"):
    content = [{"type": "tool_use", "name": "Bash", "input": {"command": command}}]
    return (
        json.dumps({"type": "assistant", "cwd": cwd, "sessionId": session, "message": {"content": content}})
        + "\n"
    )


def test_a_list_is_counted_by_verdict_and_policy_with_samples(site, replayed):
    report = replayed(site.write("/list.txt", COMMANDS))
    assert (report["calls"], report["damaged"], report["status"]) == (5, 0, 1)
    assert report["verdicts"] == {"allow": 1, "ask": 2, "deny": 2, "unknown": 0}
    assert report["by_policy"] == {"force-push": 2, "discard-work": 1}
    samples = {
        cause["source"]: [(s["line"], s["call"]) for s in cause["samples"]] for cause in report["causes"]
    }
    assert samples["force-push"] == [(2, "Bash(git push -f)"), (7, "Bash(git push --force)")]
    assert samples["claude-code"] == [(5, "Bash(make)")]


def test_a_clean_replay_exits_0_and_an_empty_one_2(site, replayed):
    assert replayed(site.write("/list.txt", "ls\n"))["status"] == 0
    assert replayed(site.write("/list.txt", ""))["status"] == 2


def test_the_sample_transcripts(replayed):
    report = replayed(SAMPLE.parent, SAMPLE, *NO_PROMPTS)
    assert (report["calls"], report["damaged"]) == (8, 0)
    assert report["by_policy"] == {"canary": 1, "create-env-file": 1}


@pytest.mark.live
def test_a_transcript_that_the_binary_has_just_written(claude, site, replayed, tmp_path):
    (root := tmp_path / "live").mkdir()
    observe(SCENARIO, claude, root=root)
    report = replayed(root / "home/dev/.claude/projects", *NO_PROMPTS)
    assert (report["calls"], report["damaged"]) == (8, 0)
    assert report["by_policy"] == {"canary": 1, "create-env-file": 1}


def test_each_call_is_judged_in_its_own_folder_and_project(site, replayed):
    site.write("/srv/app/.claude/lastword/policies/a.cedar", no_program("npm"))
    lines = [said_in("rm -rf ./*", "/srv/app/build"), said_in("rm -rf ./*", "/srv/app"), said_in("npm i")]
    path = site.write(f"{HOME}/.claude/projects/-srv-app/s/subagents/agent-1.jsonl", "".join(lines))
    found = replayed(path)["by_policy"]
    assert (found["delete-home-or-project"], found["no-npm"]) == (1, 1)
    assert "no-npm" not in replayed(path, "--project", PROJECT)["by_policy"]


def used(command, id):
    content = [{"type": "tool_use", "id": id, "name": "Bash", "input": {"command": command}}]
    return {"type": "assistant", "message": {"content": content}}


def progress(message, agent="a1"):
    data = {"type": "agent_progress", "agentId": agent, "message": message, "normalizedMessages": [message]}
    return {"type": "progress", "cwd": PROJECT, "sessionId": "s", "data": data}


def jsonl(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def test_subagents_calls_in_progress_records_are_judged(site, replayed):
    text = jsonl(
        progress(used("git push -f", "t1")),
        progress(progress(used("rm -rf ./*", "t2"), "a2")),
        progress({"type": "user", "message": {"content": "hello"}}),
        {"type": "progress", "data": {"type": "bash_progress", "output": "..."}},
        progress({"type": "assistant"}),
    )
    report = replayed(site.write("/s.jsonl", text))
    assert (report["calls"], report["damaged"]) == (2, 1)
    assert {"force-push", "delete-home-or-project"} <= report["by_policy"].keys()


@pytest.mark.parametrize("folder", ["/p/s/subagents", "/p"])
def test_a_call_that_the_subagents_own_transcript_has_counts_once(site, replayed, folder):
    first, second = used("git push -f", "t1"), used("ls", "t2")
    site.write("/p/s.jsonl", jsonl(progress(first), progress(second)))
    site.write(f"{folder}/agent-a1.jsonl", jsonl({**first, "cwd": PROJECT, "sessionId": "s"}))
    report = replayed(site.path("/p"))
    assert (report["calls"], report["by_policy"]) == (2, {"force-push": 1})


@pytest.mark.parametrize("content", [json.dumps(used("ls", "t"), indent=2), said_in("ls").encode("utf-16")])
def test_a_file_of_another_kind_in_a_folder_is_listed_and_stops_nothing(site, replayed, capsys, content):
    site.write("/p/a.jsonl", content)
    site.write("/p/b.jsonl", said_in("ls"))
    report = replayed(site.path("/p"))
    assert (report["calls"], report["status"]) == (1, 1)
    assert [each["file"] for each in report["skipped"]] == [str(site.path("/p/a.jsonl"))]
    assert "a.jsonl: this is " in site.lastword(capsys, "replay", site.path("/p"))[1]


def test_a_decision_log_is_judged_again(site, replayed):
    log = DecisionLog(site.path("/log"))
    for command in ("TOKEN=hunter2x git push -f", "ls", "echo " + "a " * 50_000):
        log.record(bash(command), Verdict("allow", ()), revision="old", project=PROJECT, cwd=PROJECT)
    assert replayed(site.path("/log"), *NO_PROMPTS)["verdicts"] == {
        "allow": 1,
        "ask": 0,
        "deny": 1,
        "unknown": 1,
    }


def test_nothing_is_denied_just_for_being_replayed(site, replayed):
    log = DecisionLog(site.path("/log"))
    for call in (
        Call("Edit", {"file_path": "gone", "old_string": "a", "new_string": "b"}),
        Call("ExitPlanMode", {}),
    ):
        log.record(call, Verdict("allow", ()), revision="old")
    assert replayed(site.path("/log"))["verdicts"]["ask"] == 2


def test_damaged_lines_are_counted_and_stop_nothing(site, replayed, monkeypatch):
    monkeypatch.setattr(inputs, "MAX_LINE_BYTES", 5000)
    good = said_in("ls").encode()
    damaged = [
        good[:40],
        b"\xff\xfe"[::-1],
        b"\0\0\0",
        b"[1]",
        b"[" * 4000,
        b"{}",
        b'{"type": "assistant", "message": 3}',
        b'{"lastword_log": 1}',
        good.replace(b'"input"', b'"other"').strip(),
        said_in("x" * 20_000).encode().strip(),
    ]
    report = replayed(site.write("/t", b"".join(good + line + b"\n" for line in damaged) + good[:-9]))
    assert (report["calls"], report["damaged"], report["status"]) == (10, 11, 1)
    assert [place["line"] for place in report["first_damaged"]] == [2, 4, 6]


def test_a_result_that_was_cut_off_anywhere_is_damaged(site, replayed):
    result = next(line for line in SAMPLE.read_bytes().splitlines() if b'"content":"one"' in line)
    cut = [result[:end] + after for end in range(1, len(result)) for after in (b"", result)]
    report = replayed(site.write("/t", b"\n".join([said_in("ls").encode(), result, *cut, b""])))
    assert (report["calls"], report["damaged"]) == (1, len(cut))


def test_a_verdict_is_remembered_only_for_the_same_call_in_the_same_place_and_time(site, replayed):
    conditions = {
        "late": 'context.now > datetime("2030-01-01")',
        "folder": 'context.cwd == "/srv"',
        "subagent": "principal is Agent",
        "tool": 'context.tool == "Monitor"',
    }
    site.layer("user", "".join(forbid("run", test, name) for name, test in conditions.items()))
    first = {**json.loads(said_in("ls")), "timestamp": "2029-01-01T00:00:00Z"}
    changes = [{}, {"timestamp": "2031-01-01T00:00:00Z"}, {"cwd": "/srv"}, {"agentId": "a"}]
    changes.append({"message": json.loads(said_in("ls").replace("Bash", "Monitor"))["message"]})
    report = replayed(site.write("/t", "".join(json.dumps(first | each) + "\n" for each in changes * 2)))
    causes = {cause["source"]: cause["calls"] for cause in report["causes"] if cause["kind"] == "policy"}
    assert causes == dict.fromkeys(conditions, 2)


@pytest.mark.parametrize("text", [COMMANDS, said_in("git push -f") * 2])
def test_a_mark_and_windows_line_ends_change_nothing(site, replayed, text):
    clean = replayed(site.write("/input", text))
    assert replayed(site.write("/input", text.replace("\n", "\r\n").rstrip().encode("utf-8-sig"))) == clean


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (COMMANDS.encode("utf-16"), "not UTF-8"),
        (gzip.compress(COMMANDS.encode()), "not UTF-8"),
        (COMMANDS.replace("\n", "\r"), "CR alone"),
        ('{"lastword_log": 2}\n', "format 2"),
        (json.dumps([{"tool": "Bash", "input": {"command": "ls"}}], indent=1), "one JSON document"),
    ],
    ids=["utf-16", "gzip", "cr", "newer", "document"],
)
def test_a_file_of_another_kind_is_refused(site, capsys, content, message):
    status, _, error = site.lastword(capsys, "replay", site.write("/input", content))
    assert (status, message in error) == (2, True)


@pytest.mark.parametrize("text", [COMMANDS * 9, "".join(map(said_in, COMMANDS.split("\n") * 3)) + "x\n"])
def test_the_result_is_the_same_however_the_work_is_split(site, replayed, request, text):
    words = (
        site.write("/input", text),
        "--against",
        site.write("/a.cedar", no_program("make")),
        "--samples",
        9,
    )
    whole = replayed(*words)
    request.getfixturevalue("small_pieces")
    assert replayed(*words, "--jobs", 1) == replayed(*words, "--jobs", 3) == whole


def test_against_lists_each_change_in_both_directions(site, replayed):
    ours = site.write("/ours.cedar", no_program("ls") + no_program("make", "@ask"))
    site.write("/other/policies.toml", waive("force-push"))
    path = site.write("/list.txt", COMMANDS)
    report = replayed(path, "--policy", ours, "--against", site.path("/other"))
    assert [(c["line"], c["verdict"], c["against"], c["policies"]) for c in report["changes"]] == [
        (1, "deny", "allow", ["no-ls"]),
        (2, "deny", "ask", ["force-push"]),
        (7, "deny", "ask", ["force-push"]),
    ]
    assert (report["changed"], report["masked"], report["status"]) == (3, 1, 1)
    assert replayed(path, "--policy", ours, "--against", ours)["status"] == 0


def test_rules_and_mods_vote_and_a_mod_remembers_its_session(site, replayed, small_pieces):
    guard = """let seen = 0
    on('tool.check', ($, e, next) => (++seen > 5 ? {decision: 'deny', reason: 'enough'} : next(e)))"""
    lay_out({"user": {"permissions": {"deny": ["Bash(make)"]}}, "mods": {"budget": mod(guard)}}, site.root)
    (folder,) = site.root.rglob("budget")
    path = site.write("/t", said_in("make") + (said_in("ls") + said_in("ls", session="other")) * 6)
    report = replayed(path, "--plugin-dir", f"/{folder.relative_to(site.root)}")
    assert {cause["source"]: cause["calls"] for cause in report["causes"]} == {
        "budget@inline": 3,
        "Bash(make)": 1,
    }


def test_deploying_changes_no_verdict(site, replayed):
    path = site.write("/list.txt", COMMANDS)
    before = replayed(path)
    assert deploy(site.root, "--user", "--apply")["exit"] == 0
    assert replayed(path) == before


def test_settings_hooks_are_not_run(site, replayed):
    hook = {"hooks": [{"type": "command", "command": f"touch {site.path('/ran')}"}]}
    site.write(f"{HOME}/.claude/settings.json", json.dumps({"hooks": {"PreToolUse": [hook]}}))
    assert replayed(site.write("/list.txt", "ls\n"))["verdicts"]["unknown"] == 1
    assert not site.path("/ran").exists()


def test_samples_hold_no_secret_and_no_escape(site, capsys):
    _, output, _ = site.lastword(
        capsys, "replay", site.write("/list.txt", "TOKEN=hunter2x git push -f \x1b[2J\n")
    )
    assert "Bash(TOKEN=REDACTED git push -f \\x1b[2J)" in output


def test_standard_input(site):
    words = [sys.executable, "-m", "authz", "replay", "-", *site.options]
    assert (
        "<stdin>:2  Bash(git push -f)"
        in subprocess.run(words, input=COMMANDS, capture_output=True, text=True).stdout
    )


def test_progress_covers_every_byte(site, tmp_path, small_pieces):
    files, _ = inputs.find_inputs([str(site.write("/list.txt", COMMANDS * 5))], tmp_path)
    steps = []
    replay.Replay(files, replay.Setup(site.machine()), tmp_path).run(2, steps.append)
    assert sum(steps) == len(COMMANDS) * 5


def test_a_tool_that_a_past_session_had_is_not_denied_for_being_absent(replayed, tmp_path):
    calls = tmp_path / "calls.jsonl"
    calls.write_text(json.dumps({"tool": "Grep", "input": {"pattern": "x"}}))
    assert replayed(calls)["verdicts"]["allow"] == 1
