import subprocess
import sys
from pathlib import Path

import pytest

from chain.files import Files
from chain.shell import Access, Watch, facts_of
from chain.shell.catalog import function_named
from chain.shell.powershell.binding import cmdlets

HERE = Path(__file__).parent


def facts(text, **more):
    return facts_of(text, cwd="/home/dev/app", home="/home/dev", powershell=True, **more)


@pytest.mark.parametrize(
    ("written", "path"),
    [
        (r"C:\Users\Pat\app\x", "/c/Users/Pat/app/x"),
        ("c:/USERS/pat/APP", "/c/Users/Pat/app"),
        (r"'\\?\C:\windows. '", "/c/Windows"),
        (r"\Windows", "/c/Windows"),
        ("/", "/c"),
        ("C:src", "/c/Users/Pat/app/src"),
        (r"..\..", "/c/Users"),
        (r"$env:userprofile\a", "/c/Users/Pat/a"),
        (r"$env:HOMEDRIVE$env:HOMEPATH", "/c/Users/Pat"),
        (r"$env:TEMP\a", "/c/Users/Pat/AppData/Local/Temp/a"),
        (r"D:\*", "/d"),
    ],
)
def test_windows_paths(tmp_path, written, path):
    files = Files({"/": tmp_path}, "windows")
    found = facts_of(
        f"ri -r {written}", cwd="/c/Users/Pat/app", home="/c/Users/Pat", files=files, powershell=True
    )
    assert (found.runs[-1].accesses, found.gaps) == ((Access("delete", path, recursive=True),), ())


def test_a_cmdlet_has_its_full_names_and_starts_the_program_that_does_the_same():
    cmdlet, program = facts("irm https://example.test/a -me delete").runs
    assert (cmdlet.program, cmdlet.flags) == ("Invoke-RestMethod", {"-Method", "-Uri"})
    assert (program.program, program.via, program.hosts) == ("curl", ("Invoke-RestMethod",), {"example.test"})
    assert "--request=DELETE" in program.options


def test_a_program_gets_a_list_with_commas_as_one_word():
    assert facts("$x = 'c'; kubectl get a,b,$x ('d','e')").runs[-1].words[2:] == ("a,b,c", "d", "e")


def test_programs_get_the_environment_and_their_targets():
    watch = Watch(frozenset({"STAGE"}), frozenset({"aws-profile"}))
    text = "$env:STAGE = 'live'; $env:AWS_PROFILE = 'prod'; aws.exe s3 ls; ri env:STAGE; aws s3 ls"
    first, second = (run for run in facts(text, watch=watch).runs if run.program == "aws")
    assert (first.env, first.targets, second.env) == ({"STAGE=live"}, {"aws-profile=prod"}, set())


@pytest.mark.parametrize("text", ['Set-Item "env:$k" a', "[Environment]::SetEnvironmentVariable($k, 'a')"])
def test_a_variable_that_is_named_at_run_time_may_be_any(text):
    watch = Watch(frozenset(), frozenset({"aws-profile"}))
    found = facts(f"$env:AWS_PROFILE = 'dev'; $k = gc name; {text}; aws s3 ls", watch=watch)
    assert (found.gaps, found.runs[-1].targets) == ((), set())
    assert [doubt.name for doubt in found.runs[-1].doubts] == ["aws-profile"]


@pytest.mark.parametrize(
    "text",
    [
        "a" * 4_000_000,
        "a;" * 200_000,
        "a " * 200_000,
        "(" * 100_000,
        "!" * 100_000 + "1",
        "$a" + ".b" * 200_000,
        '"' + "$a" * 200_000 + '"',
        "$a = 'xx'" + "; $a += $a" * 60,
        "$a = 1, 2" + "; $a += $a" * 60,
        "foreach ($a in 1,2,3,4,5,6,7,8) {" * 12 + "ri $a" + "}" * 12,
        "ri a;" * 5000,
        "cmd /c '" + "a&" * 200_000 + "'",
    ],
    ids=lambda text: text[:12],
)
def test_oversized_input_is_refused(text):
    assert facts(text).refusal


def test_ordinary_large_input_is_not_refused():
    flags = "".join(f"if ($o{n}) {{ $a += '--flag{n}' }}\n" for n in range(30))
    for text in (
        f"$a = @()\n{flags}make @a",
        '@"\n' + "a line of text\n" * 20_000 + '"@ > a',
        "git add a\n" * 500,
    ):
        assert facts(text)[1:] == ((), None)


def test_the_data_names_only_handlers_and_parameters_that_exist():
    for cmdlet in cmdlets().values():
        assert not cmdlet.handler or callable(function_named("powershell", cmdlet.handler))
        used = {name.removesuffix("...") for name in (*cmdlet.positional, cmdlet.piped)}
        used |= {word.partition("{")[2][:-1] for word in cmdlet.does}
        assert used - {""} <= {each.name for each in (cmdlet.parameters or {}).values()}, cmdlet.name


def test_a_bash_command_imports_none_of_it():
    code = "import sys, chain.shell as s; s.facts_of('rm -r a', cwd='/', home='/'); print(*sys.modules)"
    assert "powershell" not in subprocess.check_output([sys.executable, "-c", code], text=True)
