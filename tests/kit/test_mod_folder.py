"""`lastword test` with no Python: case files, a mod's own tests, --watch, --replaces, recorded stubs."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from authz.analysis.calls import step_json
from authz.analysis.search.plugin_tests import sessions_in_tests
from authz.cli.main import main
from chain.live.paths import PROJECT
from chain.live.scenario import lay_out
from chain.mods.host import Host
from chain.plugins.folder import read_plugin
from tests.support.scenarios import mod

EXAMPLES = Path(__file__).parents[2] / "docs/examples"
PUBLISH = {"tool": "Bash", "input": {"command": "npm publish"}}


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    for name in ("guard", "approver"):
        shutil.copytree(EXAMPLES / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)

    def run(*words):
        return main([str(word) for word in words]), *capsys.readouterr()

    return run


def write_cases(*cases, **more):
    Path("guard/lastword.cases.json").write_text(json.dumps({"cases": cases, **more}, indent=1))


def write_mod(name, body):
    lay_out({"mods": {name: mod(body)}}, Path("root"))
    return Path("root/home/dev/side", name)


def test_cases_are_found_and_a_wrong_one_fails_the_run(run, monkeypatch):
    right = {"name": "right", "steps": [{"prompt": "release"}, PUBLISH | {"expect": "stopped"}]}
    write_cases(right)
    monkeypatch.chdir("guard")
    status, out, _ = run("test")
    assert (status, "1 of 1 case passed." in out) == (0, True)
    monkeypatch.chdir("..")
    write_cases(right, right | {"name": "wrong", "mods": ["../approver", "."]})
    status, out, _ = run("test", "guard", "--format", "junit")
    [failure] = ElementTree.fromstring(out).findall(".//testcase[@name='wrong']/failure")
    assert (status, failure.get("message")) == (1, "step 2: expected the call to be stopped")
    assert ElementTree.fromstring(out).get("failures") == "1"


def test_saved_cases_fail_until_the_mod_is_fixed_and_are_added_once(run):
    write_cases({"name": "mine", "steps": [PUBLISH]})
    words = ("test", "guard", "approver", "--save", "guard/lastword.cases.json")
    assert ["Added 1 case " in run(*words)[2], "Added 0 cases" in run(*words)[2]] == [True, True]

    def passed():
        return [case["passed"] for case in json.loads(run("test", "guard", "--format", "json")[1])["cases"]]

    assert passed() == [True, False]
    Path("approver/hooks/register.ts").write_text(mod("on('tool.check', ($, e, next) => next(e))")["source"])
    assert passed() == [True, True]


@pytest.mark.parametrize(
    ("case", "message"),
    [
        ({"steps": [PUBLISH | {"expects": "stopped"}]}, "`cases[0].steps[0].expects`: Extra inputs"),
        ({"steps": [{"prompt": "x", "expect": "runs"}, PUBLISH]}, "has no other key"),
        ({"steps": [{"prompt": "x"}]}, "makes no call"),
        ({"steps": [{"wait_ms": -1}, PUBLISH]}, "`wait_ms` must be"),
        ({"steps": [PUBLISH], "mods": ["nowhere"]}, "is not a folder"),
        ({"steps": [PUBLISH], "mods": [{"stock": "nobody"}]}, "there is no stock `nobody`"),
        ({"steps": [PUBLISH], "files": {"../../../../x": ""}}, "leads outside"),
    ],
)
def test_a_bad_case_is_refused_with_its_line(run, case, message):
    write_cases({"name": "n", **case})
    status, _, err = run("test", "guard")
    assert (status, message in err, "lastword.cases.json:" in err) == (2, True, True)


OWN_TESTS = """
import { describe, expect, mock, test } from 'claude-code/testing'
import { WORDS } from './words'

describe('the guard', () => {
  for (const word of WORDS) test(word, { timeoutMs: 100 }, async ($, on) => {
    const clock = mock.clock(on)
    on('tool.call', (_, e: any) => e.command == 'make' ? { result: 'bad', isError: true } : { result: 'ok' })
    on('process.run', () => ({ value: { exitCode: 0, stdout: 'main', stderr: '' } }))
    await $.command.run({ command: 'mode', args: word })
    const made = await $.tool.call({ tool: 'Bash', command: 'make' })
    expect(made.text!.toUpperCase()).toBe('BAD')
    await clock.advance(5)
    expect((await $.tool.check({ tool: 'Bash', input: { command: `ship ${word}` } })).decision).toBe('deny')
  })
})
"""


def test_steps_and_stubs_are_taken_from_a_mods_own_tests(run):
    (tests := Path("guard/tests")).mkdir()
    (tests / "a.test.ts").write_text(OWN_TESTS)
    (tests / "words.ts").write_text("export const WORDS: string[] = ['a', 'b']")
    (tests / "broken.test.ts").write_text("import 'vitest'")
    with Host() as host:
        (first, second), [problem] = sessions_in_tests(read_plugin("guard"), host)
    assert list(map(step_json, second.steps)) == [
        {"prompt": "/mode b"},
        {"tool": "Bash", "input": {"command": "make"}, "fails": "bad"},
        {"wait_ms": 5},
        {"tool": "Bash", "input": {"command": "ship b"}},
    ]
    assert [(stub.call, stub.value["stdout"]) for stub in first.answers] == [("process.run", "main")]
    assert problem.startswith("guard/tests/broken.test.ts: ") and "vitest" in problem


def test_a_call_that_only_the_mods_tests_know_is_tried(run):
    hashed = "[...e.command].reduce((sum, c) => (sum * 31 + c.charCodeAt(0)) % 65521, 0) == 64033"
    folder = write_mod(
        "m", f"on('tool.call', {{tool: 'Bash'}}, ($, e, next) => {hashed} ? {{deny: 'no'}} : next(e))"
    )
    (folder / "m.test.ts").write_text(
        "import { test } from 'claude-code/testing';"
        "test('t', $ => $.tool.call({tool: 'Bash', command: 'ship it'}))"
    )
    assert json.loads(run("test", folder, "--format", "json")[1])["coverage"]["objections"] == 1


HOOK = r"""#!/bin/sh
input=$(cat)
echo "$input" | grep -qE 'npm[[:space:]]+(publish|unpublish)' && { echo 'not from here' >&2; exit 2; }
exit 0
"""


def write_hook(text):
    group = {"matcher": "Bash", "hooks": [{"type": "command", "command": '"$CLAUDE_PROJECT_DIR"/hook.sh'}]}
    lay_out(
        {"project": {"hooks": {"PreToolUse": [group]}}, "files": {f"{PROJECT}/hook.sh": text}}, Path("root")
    )
    return ("test", "guard", "--root", "root", "--replaces", f"root{PROJECT}/.claude/settings.json")


@pytest.mark.skipif(os.name == "nt", reason="the hook is a shell script")
def test_a_comparison_shows_what_the_hook_stopped_and_the_mod_does_not(run):
    status, out, _ = run(*write_hook(HOOK), "--run-hooks", "--format", "json")
    looser = [each["call"]["input"]["command"] for each in json.loads(out)["differences"] if each["looser"]]
    assert (status, "npm unpublish" in looser, "npm publish" in looser) == (1, True, False)


@pytest.mark.live
def test_a_compared_hook_can_change_nothing(run):
    Path("calls").write_text(json.dumps(PUBLISH))
    status, out, _ = run(*write_hook("#!/bin/sh\ntouch made\nexit 2"), "--calls", "calls")
    assert (status, out, list(Path().rglob("made"))) == (
        0,
        "They agree on 1 call, and act on 1 of them.\n",
        [],
    )


@pytest.mark.live
def test_recorded_stubs_answer_as_the_real_run_did(run, claude):
    write_mod(
        "m",
        """on('tool.call', async ($, e, next) => {
            const { stdout } = await $.process.run(['cat', `${await $.session.root()}/branch`])
            await $.process.run(['touch', 'made'])
            return stdout == 'main' && e.command.includes('push') ? {deny: 'no'} : next(e) })""",
    )
    Path(f"root{PROJECT}/branch").write_text("main")
    words = ("check", "echo push", "--root", "root", "--plugin-dir", "/home/dev/side/m", "--format", "json")
    given = ((), ("--record-stubs", "s.json", "--claude", claude), ("--stubs", "s.json"))
    assert [json.loads(run(*words, *more)[1])["claude"] for more in given] == ["unknown", "stops", "stops"]
    assert json.loads(Path("s.json").read_text())["stubs"][0]["when"] == {"argv": ["cat", "*/branch"]}
    assert not list(Path().rglob("made"))


def test_watch_runs_again_on_a_change_and_outlives_a_broken_file(run):
    Path("calls").write_text(json.dumps(PUBLISH))
    script = "from authz.cli.main import as_process; as_process()"
    command = [sys.executable, "-c", script, "test", "guard", "--calls", "calls", "--watch"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:

        def next_run():
            return "".join(iter(lambda: process.stdout.readline() or pytest.fail("it ended"), WATCHING))

        try:
            first = next_run()
            Path("guard/lastword.cases.json").write_text("{")
            second = next_run()
        finally:
            process.terminate()
    assert ("Passed" in first, "the case file is not JSON" in second) == (True, True)


WATCHING = "Watching for changes. Ctrl-C ends it.\n"
