import errno
import json
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from authz.cli.main import main
from authz.testing import mod
from chain.errors import InputError
from chain.versions import NEWEST
from tests.support.kit_mods import BODIES, source_of, write_mod

MARKER = {"tool": "Bash", "input": {"command": "touch marker"}}


@pytest.fixture
def run(capsys):
    def run(*words):
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


@pytest.fixture
def calls(tmp_path):
    (tmp_path / "calls.jsonl").write_text(json.dumps(MARKER))
    return "--calls", tmp_path / "calls.jsonl"


def test_the_lost_deny_is_found_from_nothing_and_leaves_nothing_behind(mods, tmp_path):
    argv = [sys.executable, "-m", "authz", "test", *mods("push-guard approver"), "--format", "json"]
    done = subprocess.run(argv, cwd=tmp_path, capture_output=True, check=False)
    (failure,) = json.loads(done.stdout)["failures"]
    assert (done.returncode, failure["kind"], failure["order"]) == (1, "lifted", ["approver", "push-guard"])
    assert failure["call"] == {"tool": "Bash", "input": {"command": "git push --force"}}
    assert failure["machines"] == ["unmanaged", "managed"]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("together", "status", "last", "failure"),
    [
        ("check-guard watcher", 0, "Passed", None),
        ("check-guard approver", 1, "Failed: 1 way", "lifted"),
        ("push-guard watcher", 1, "Nothing was tested", "nothing-tested"),
    ],
)
def test_text_junit_and_the_exit_status_agree(run, mods, calls, together, status, last, failure):
    code, out, _ = run("test", *mods(together), *calls)
    assert code == status
    assert out.splitlines()[-1].startswith(last)
    code, out, _ = run("test", *mods(together), *calls, "--format", "junit")
    suite = ElementTree.fromstring(out).find("testsuite")
    assert (code, suite.get("tests"), suite.get("failures")) == (status, "1", str(status))
    assert [each.get("type") for each in suite.iter("failure")] == ([failure] if failure else [])


@pytest.mark.parametrize("form", ["text", "junit"])
def test_a_mods_words_stay_text(run, mods, calls, tmp_path, form):
    body = r"on('tool.check', () => ({ decision: 'deny', reason: '\x1b[2J]]><b>\0\uffff\ud800' }))"
    _, out, _ = run("test", write_mod(tmp_path, "guard", body), *mods("approver"), *calls, "--format", form)
    assert r"\x1b[2J]]><b>" in (out if form == "text" else "".join(ElementTree.fromstring(out).itertext()))
    assert "\x1b" not in out


def test_calls_come_from_transcripts(run, mods, tmp_path):
    use = {"type": "tool_use", "name": "Bash", "input": {"command": "touch marker"}}
    (tmp_path / "s.jsonl").write_text(
        json.dumps({"type": "assistant", "message": {"content": [use]}}) + "\n{"
    )
    code, out, err = run("test", *mods("check-guard approver"), "--transcripts", tmp_path, "--format", "json")
    assert (code, json.loads(out)["failures"][0]["call"], json.loads(out)["coverage"]["calls"]) == (
        1,
        MARKER,
        1,
    )
    assert "1 damaged" in err


def test_a_described_machines_rules_count(run, mods, calls, tmp_path):
    (tmp_path / "draft.json").write_text('{"permissions": {"deny": ["Bash(touch *)"]}}')
    words = ("--managed", tmp_path / "draft.json", "--format", "json")
    report = json.loads(run("test", *mods("check-guard approver"), *calls, *words)[1])
    assert report["machines"] == ["unmanaged", "managed", "described"]
    assert report["failures"][0]["machines"] == ["unmanaged", "managed"]


def test_options_reach_the_mod(run, mods, calls, tmp_path):
    config = {"armed": {"type": "boolean", "title": "Armed", "description": "Armed", "default": False}}
    guard = write_mod(tmp_path, "guard", f"if (options.armed) {BODIES['check-guard']}", userConfig=config)
    assert run("test", guard, *mods("watcher"), *calls)[0] == 1
    assert run("test", guard, *mods("watcher"), *calls, "--option", "guard.armed=true")[0] == 0
    assert run("test", guard, *calls, "--option", "guard.armed=3")[0] == 2
    assert run("test", guard, *calls, "--option", "guard.other=1")[0] == 2


def test_folders_may_follow_options(run, mods, calls):
    guard, approver = mods("check-guard approver")
    status, printed, _ = run("test", guard, *calls, approver, "--format", "json")
    assert (status, json.loads(printed)["mods"]) == (1, ["check-guard", "approver"])
    with pytest.raises(SystemExit, match="2"):
        run("test", guard, *calls, approver, "--no-such-option")


def test_saved_tests_fail_until_the_mods_are_fixed(run, calls, tmp_path):
    folders = [write_mod(tmp_path, name) for name in ("file-guard", "classic-guard", "check-guard")]
    for folder in folders:
        run("test", folder, *calls, "--save", tmp_path / f"tests/test_{folder.name.replace('-', '_')}.py")

    def last_line():
        argv = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", "--tb=line"]
        return subprocess.run(
            argv, cwd=tmp_path, capture_output=True, text=True, check=False
        ).stdout.splitlines()[-1]

    assert last_line().startswith("7 failed in")
    for folder in folders:
        (folder / "hooks/register.js").write_text(source_of(BODIES["sturdy-guard"]))
    assert last_line().startswith("7 passed in")


@pytest.mark.parametrize("version", [str(NEWEST), "2.1.287"])
def test_saved_tests_keep_their_claude_code_version(run, mods, calls, tmp_path, version):
    saved = tmp_path / "test_found.py"
    run("test", *mods("check-guard"), *calls, "--claude-version", version, "--save", saved)
    text = saved.read_text()
    assert text.count(f"version={version!r}") == text.count("def test_") > 0


def test_saving_overwrites_nothing(run, mods, tmp_path):
    (tmp_path / "test_mine.py").write_text("mine")
    assert run("test", *mods("check-guard"), "--save", tmp_path / "test_mine.py")[0] == 2
    assert (tmp_path / "test_mine.py").read_text() == "mine"


@pytest.mark.parametrize("command", ["test", "inspect"])
def test_a_folder_that_is_no_mod_is_named(run, tmp_path, command):
    code, _, err = run(command, tmp_path)
    assert code == 2
    assert str(tmp_path) in err


def test_inspect_lists_hooks_calls_and_abilities(run, mods):
    code, out, _ = run("inspect", *mods("racing-guard"), "--format", "json")
    found = json.loads(out)
    assert (code, found["can"], found["calls"]) == (0, ["deny"], ["clock.sleep", "process.run"])
    wanted = {
        "event": "tool.call",
        "matcher": {"tool": "Bash"},
        "line": 2,
        "gating": True,
        "fails_closed": True,
    }
    assert wanted.items() <= found["hooks"][0].items()


@pytest.mark.parametrize(
    ("name", "note"),
    [
        ("misreader", "reads `e.input.command`"),
        ("misshapen", "ignores this deny"),
        ("late-guard", "denies after `next`"),
        ("short-cut", "approves without hearing"),
    ],
)
def test_inspect_points_at_mistakes(run, mods, name, note):
    assert note in run("inspect", *mods(name))[1]


@pytest.mark.parametrize("body", ["const { ui } = on", "let = = 1"])
def test_inspect_says_why_a_mod_does_not_load(run, tmp_path, body):
    code, out, _ = run("inspect", write_mod(tmp_path, "broken", body))
    assert code == 1
    assert "Does not load: " in out


def test_a_wrong_option_is_answered_with_the_right_ones(run, lastword, tmp_path):
    config = {"limit": {"type": "number", "title": "Limit", "description": "Limit", "default": 3}}
    guard = write_mod(tmp_path, "guard", BODIES["check-guard"], userConfig=config)
    assert "declares `guard.limit`" in run("test", guard, "--root", tmp_path, "--option", "limit=1")[2]
    with pytest.raises(InputError, match="`guard` has no option `limt`"):
        lastword.chain(mod(guard, options={"limt": 1}))


def test_folders_may_stand_on_both_sides_of_a_mods_option(run, mods, calls, tmp_path):
    config = {"armed": {"type": "boolean", "title": "Armed", "description": "Armed", "default": False}}
    guard = write_mod(tmp_path, "guard", f"if (options.armed) {BODIES['check-guard']}", userConfig=config)
    words = (guard, "--option", "guard.armed=true", *mods("approver"), "--root", tmp_path, *calls)
    assert "FAIL lifted: approver lifts the deny that guard gave" in run("test", *words)[1]


@pytest.mark.parametrize("stub", [{"call": "process"}, {"call": "fs.read", "value": "", "reject": "ENOENT"}])
def test_a_stub_that_a_file_may_not_hold_is_refused_in_a_test_too(lastword, stub):
    with pytest.raises(ValueError, match=r"should match|only one of"):
        lastword.chain(stubs=[stub])


def test_a_mistyped_command_is_named_when_an_assertion_fails(lastword, mods):
    chain = lastword.chain(*mods("closed-guard"), stubs=[{"call": "process.run", "value": ""}])
    chain.prompt("/freze on")
    with pytest.raises(AssertionError, match="no mod answered `/freze`"):
        chain.bash("ls").assert_stopped()


@pytest.mark.parametrize("name", ["cases.json", "test_found.py"])
def test_saving_to_a_full_disk_loses_and_leaves_nothing(run, mods, calls, tmp_path, monkeypatch, name):
    (folder := tmp_path / "saved").mkdir()
    (folder / "cases.json").write_text('{"cases": []}')
    write_text = Path.write_text

    def fill_up(path, text, *args, **more):
        if path.parent != folder:
            return write_text(path, text, *args, **more)
        write_text(path, text[:9])
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(Path, "write_text", fill_up)
    code, _, err = run("test", *mods("check-guard"), *calls, "--root", tmp_path, "--save", folder / name)
    assert (code, err.endswith(f"{name}`: No space left on device\n")) == (2, True)
    assert {path.name: path.read_text() for path in folder.iterdir()} == {"cases.json": '{"cases": []}'}
