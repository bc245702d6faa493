"""Damaged commands crash no reader and hide nothing from it. Real parsers judge them; none is ever run."""

import re
import shlex
import shutil
import sqlite3
import subprocess
from contextlib import closing, suppress
from pathlib import Path
from random import Random

import pytest

from authz.policy.hosts import host_entities
from chain.errors import InputError
from chain.files import Files
from chain.shell import Access, Facts, Watch, facts_of, syntax
from chain.shell.facts import OPERATIONS, TARGET_KINDS
from chain.shell.hosts import host_in
from chain.shell.patches import changes_in
from chain.shell.syntax.zsh import ZshParser
from chain.sql import UNKNOWN, effects_of
from chain.urls import address
from tests.shell import generated, mutations
from tests.shell.mutations import CASES, SEED, mutated

HOME = "/c/Users/Pat"
WATCH = Watch(frozenset({"X"}), frozenset(TARGET_KINDS), True, None, OPERATIONS)


def lines_in(pattern):
    texts = (file.read_text(encoding="utf-8") for file in sorted(Path(__file__).parents[1].glob(pattern)))
    return [line.replace("⏎", "\n") for text in texts for line in text.splitlines() if line[:3] != "== "]


COMMANDS = lines_in("shell/cases/*.txt")
STATEMENTS = (
    "drop table if exists main.t;",
    "delete from t where a = 'x;y'; drop table \"u\"",
    "select 'a' from t; -- c\ndelete from u",
    "update or replace t set a = 1",
    "with x as (select 1) delete from t",
    "insert into t values (1); /* c */ drop table u",
    "replace into t values (1)",
    "begin; delete from t returning a; commit",
    "pragma foreign_keys = off; drop table t",
    "select [a] from `t`; update u set b = 2",
    "create trigger g after insert on t begin select 1; end; delete from u",
)
PATCH = "*** Begin Patch\n*** Add File: a\n+x\n*** Update File: b\n*** Move to: c\n@@\n-y\n+z\n*** End Patch"


def facts(text, **more):
    return facts_of(text, cwd=f"{HOME}/app", home=HOME, **more)


def damaged(texts, tokens, count=CASES):
    random = Random(SEED)
    return [mutated(random, random.choice(texts), tokens) for _ in range(count)]


def damaged_commands():
    random, shapes = Random(SEED), generated.SHAPES + generated.ZSH_SHAPES
    made = [generated.command(random, random.randint(1, 2), shapes) for _ in range(CASES)]
    return damaged(COMMANDS, mutations.SHELL) + damaged(made, mutations.SHELL)


@pytest.fixture(params=["linux", "windows"])
def files(request, tmp_path):
    return Files({"/": tmp_path}, request.param)


def test_an_unknown_shell_gives_what_bash_and_zsh_give_together(files):
    for text in damaged_commands():
        bash, zsh, both = (
            facts(text, shell=each, files=files, watch=WATCH) for each in ("bash", "zsh", None)
        )
        joined = Facts(tuple(dict.fromkeys(bash.runs + zsh.runs)), tuple(dict.fromkeys(bash.gaps + zsh.gaps)))
        assert both == (bash if bash.refusal else zsh if zsh.refusal else joined), text


def test_zsh_would_parse_alike_what_is_not_given_to_its_parser():
    compared = 0
    for text in damaged(COMMANDS, mutations.SHELL, 5 * CASES):
        with suppress(InputError):
            tree = syntax.parse(text, zsh=True)
            # It splits a very long word into parts.
            assert len(text) > 4096 or tree == ZshParser(text, 0, syntax.Size()).whole_script(), text
            compared += 1
    assert compared > 2 * CASES


def reprinted_by_zsh(texts, folder):
    """Each as the body of a function that is never called. Empty if it is refused."""
    code = """while IFS= read -rd "" text; do
        f() {}; { functions[f]=$text$'\\n' } always { TRY_BLOCK_ERROR=0 }; print -rN -- "$functions[f]"
    done"""
    done = subprocess.run(["zsh", "-fc", code], input="\0".join([*texts, ""]).encode(), capture_output=True)
    return done.stdout.decode(errors="replace").split("\0")[:-1]


def reprinted_by_bash(texts, folder):
    for text in texts:
        (folder / "script").write_bytes(text.encode() + b"\n")
        done = subprocess.run(["bash", "--pretty-print", "-n", folder / "script"], capture_output=True)
        yield "" if done.returncode else done.stdout.decode(errors="replace")


@pytest.mark.parametrize(("shell", "reprinted"), [("bash", reprinted_by_bash), ("zsh", reprinted_by_zsh)])
def test_no_program_is_lost_that_the_real_parser_finds(tmp_path, shell, reprinted):
    if not shutil.which(shell) or not "".join(reprinted(["true"], tmp_path)):
        pytest.skip(f"no {shell} that prints what it parses")
    # They do not print other characters as they read them, nor a last backslash.
    readable = (text for text in damaged_commands() if re.fullmatch(r"[\t-\r -~]*(?<!\\)", text))
    found = {text: facts(text, shell=shell) for text in readable if "coproc" not in text}
    texts = [text for text, each in found.items() if not (each.gaps or each.refusal)]
    lost, compared = {}, 0
    for text, plain in zip(texts, reprinted(texts, tmp_path), strict=True):
        theirs = {run.program for run in facts(plain, shell=shell).runs if run.program}
        compared += bool(theirs)
        if missing := theirs - {run.program for run in found[text].runs}:
            lost[text] = missing
    assert lost == {}
    assert compared > CASES / 2


def test_no_damaged_powershell_raises(files):
    for text in damaged(lines_in("powershell/*.txt"), mutations.POWERSHELL, 2 * CASES):
        found = facts(text, powershell=True, files=files, watch=WATCH)
        assert "\0" not in text or found.gaps


def through_cmd(line, files):
    quoted = re.sub("['\u2018-\u201b]", r"\g<0>\g<0>", line)
    return facts(f"cmd /c '{quoted}'", powershell=True, files=files)


def test_no_damaged_cmd_raises(files):
    lines = ['if exist a (rd /s /q "%CD%") else (echo a > b)', "set A=1 & start /b call del *.* | type a < b"]
    for line in damaged(lines, mutations.CMD):
        found = through_cmd(line, files)
        assert found.gaps or found.refusal or found.runs[0].program == "cmd"


def deletes_home(found):
    return any(Access("delete", HOME, recursive=True) in run.accesses for run in found.runs)


def test_cmd_deletes_alike_however_the_line_is_dressed(tmp_path):
    random, files = Random(SEED), Files({"/": tmp_path}, "windows")
    shapes = (
        "{}",
        "@{}",
        ",;={}",
        "({})",
        "call {}",
        "if exist a {}",
        "if not exist a (echo) else {}",
        "cmd/c {}",
    )
    shapes += ('start "title" {}', "start/b {}", "echo (a & {}", "echo a\x1a{}", "dir|{}", "2>nul {}")
    for _ in range(CASES):
        name = "".join(
            random.choice(("", "", "^", "\r", "^\n")) + letter for letter in random.choice(("rd", "RmDir"))
        )
        words = [
            "/S",
            "/q",
            random.choice(("a(1)", "(a)", "b")),
            random.choice(("%userprofile%", '"%USERPROFILE%"')),
        ]
        shape = random.choice(shapes)
        random.shuffle(words)
        gaps = random.choices((" ", "\t", ",", ";", "=", "\xa0", "^ ", "\v"), k=4)
        line = name + "".join(
            gap + word for gap, word in zip(gaps, words, strict=True) if shape != "({})" or ")" not in word
        )
        assert deletes_home(through_cmd(shape.format(line), files)), shape.format(line)


def test_powershell_deletes_alike_with_typographic_characters(tmp_path):
    random, files = Random(SEED), Files({"/": tmp_path}, "windows")
    alike = {"-": "-\u2013\u2014\u2015", "'": "'\u2018\u2019\u201a\u201b", '"': '"\u201c\u201d\u201e'}
    alike |= {
        " ": (*" \t\v\f\x85\xa0\u2003\u2028\u3000", " `\r\n", " <# #> "),
        ";": (";", "\n", "\r", "\r\n"),
    }
    texts = (
        "ls;ri -r '~'",
        'ri -Recurse:$true "$HOME"',
        "$a = -join '~';rm $a -rec",
        "'~' | % { del $_ -r }",
    )
    texts += ("$a = '{0}' -f '~';ri $a -r", "pwsh -c 'ri -r ~'", "if (1 -eq 1) { rd ~ -r }")
    for _ in range(CASES):
        text = "".join(random.choice(alike.get(each, each)) for each in random.choice(texts))
        assert deletes_home(facts(text, powershell=True, files=files)), text


def changes_by_sqlite(database, text):
    """The first change of each statement that SQLite can compile, and whether it takes every row."""
    verbs = {
        sqlite3.SQLITE_DELETE: "delete",
        sqlite3.SQLITE_UPDATE: "update",
        sqlite3.SQLITE_INSERT: "insert",
    }
    verbs[sqlite3.SQLITE_DROP_TABLE] = "drop"
    asked, statement = [], ""
    database.set_authorizer(lambda action, table, *_: asked.append((verbs.get(action), table)) or 0)
    for part in text.split(";"):
        if sqlite3.complete_statement(statement := f"{statement}{part};"):
            asked.clear()
            with suppress(sqlite3.Error):
                database.execute(f"explain {statement}")
                for verb, table in [each for each in asked if each[0] and each[1] in ("t", "u")][:1]:
                    yield f"{verb}={table}", verb != "insert" and "where" not in statement.lower()
            statement = ""


def test_no_change_is_lost_that_sqlite_finds():
    compared = 0
    with closing(sqlite3.connect(":memory:", cached_statements=0)) as database:
        database.executescript("create table t(a, b); create table u(a, b)")
        for text in damaged(STATEMENTS, mutations.SQL):
            effects = effects_of(text, "sqlite")
            if re.search(
                r"(?:^|;)\s*\.|[\0\ud800-\udfff]", text
            ):  # The client's own, or not for the library.
                continue
            for change, takes_all in changes_by_sqlite(database, text):
                compared += 1
                assert change in effects or UNKNOWN in effects, text
                traits = facts(f"sqlite3 app.db {shlex.quote(text)}").runs[0].traits
                assert not takes_all or "destroys-data" in traits, text
    assert compared > CASES / 10


def test_a_damaged_patch_still_names_the_files_of_its_whole_headers():
    for text in damaged([PATCH], mutations.PATCH):
        named = re.findall(r"(?m)^\*\*\* (?:(?:Add|Update) File|Move to): (\w+)\r?$", text)
        assert {change.path for change in changes_in(text)} >= set(named), text
        found = facts(f"apply_patch {shlex.quote(text)}")
        assert found.gaps or len(found.runs[0].accesses) >= len(set(named)), text


def test_git_bash_drops_carriage_returns(tmp_path):
    found = facts("if true; then\r\n  r\rm -rf ~\r\nfi\r\n", files=Files({"/": tmp_path}, "windows"))
    assert deletes_home(found)
    assert not found.gaps


@pytest.mark.parametrize("text", ["git diff -Wname-only", "git checkout -a-b .", "git log -p -x-"])
def test_a_dash_among_short_flags_does_not_end_them(text):
    assert "--" not in facts(text).runs[0].flags


@pytest.mark.parametrize(
    "text",
    [
        "c='one a'; $=\\\nc",
        ">f repeat 2 one",
        "2>f (one)",
        "cat<<(one)",
        "echo a >>(one)",
        "\xe9=1 one",
        "a=1 2=b one",
        "env$^ one",
        "c==one; $c",
        "one''\\",
        "() { $1 } one $x",
        "emulate zsh -c -c one",
    ],
)
def test_zsh_runs_no_program_unseen(text):
    found = facts(text, shell="zsh")
    assert found.gaps or "one" in {run.program for run in found.runs}


@pytest.mark.parametrize(
    "sql",
    [
        "explain analyze delete from t",
        "drop/**/table t",
        "vacuum; \fdrop table t",
        "\ufeffdrop table t",
        "select 1 \\g truncate t",
        'delete from "a where b"',
        "do $$ begin drop table t; end $$",
    ],
)
def test_sql_that_destroys_is_seen_wherever_its_verb_stands(sql):
    assert "destroys-data" in facts(f"psql -c {shlex.quote(sql)}").runs[0].traits


@pytest.mark.parametrize("sql", ["explain delete from t", "insert into log values ('drop table t')"])
def test_sql_that_only_mentions_it_is_not(sql):
    assert "destroys-data" not in facts(f"psql -c {shlex.quote(sql)}").runs[0].traits


def test_the_lines_before_a_syntax_error_count_in_a_command_that_code_runs():
    assert deletes_home(facts(r"""python -c 'import os; os.system("rm -rf ~\n(")'"""))


def test_a_default_counts_in_a_here_document():
    assert deletes_home(facts("sh <<E\nrm -rf ${dir:-$HOME}\nE"))


@pytest.mark.parametrize(
    "text", ["\ufeff#; one", ".\x1cone", "$a\xb2 = 1", "function \u0663 { one }; \u0663"]
)
def test_powershell_runs_no_program_unseen(text):
    found = facts(text, powershell=True)
    assert found.gaps or "one" in {run.program for run in found.runs}


def test_a_move_after_the_end_of_a_patch_hides_no_edit():
    patch = "<<EOF\n*** Begin Patch\n*** Update File: b\n-y\n+k\n*** End Patch\n*** Move to: EOF"
    assert ("b", False, False, ["y"], ["k"]) in changes_in(patch)


def test_the_host_that_a_browser_would_reach_is_judged_or_unknown():
    urls = ["https://u:p@a.example:80/a?b#c", "http://0x7f.1/x", "http://[::1]:8/", "https://a.example/@b"]
    for url in ["https:a.example", "https:\\/a.example", *damaged(urls, "/\\@:#?%.[] ")]:
        if re.match("https?:", url) and len(url) < 300 and (real := address(url)) and real.host:
            ours = {each.id for each in host_entities(host_in(url) or "", url)}
            assert "" in ours or host_entities(real.host.strip("[]"))[0].id in ours, url


@pytest.mark.parametrize("shell", ["bash", "zsh"])
@pytest.mark.parametrize(
    "text",
    [
        "env 'a b=1' rm -rf ~",
        "env 'working folder=/' ./a=1 rm -rf ..",
        "c=rm; PRINTF -v c ls; $c -rf ~",
        "CD /tmp/a; rm -rf ..",
        "f() { rm -rf $1; }; f ~ $x *",
    ],
)
def test_odd_names_and_unknown_arguments_hide_no_deletion(text, shell):
    assert deletes_home(facts(text, shell=shell))
