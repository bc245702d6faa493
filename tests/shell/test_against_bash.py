"""Bash runs generated commands whose programs are stubs that record their arguments."""

import subprocess
from random import Random

import pytest

from chain.shell.respell import mentions, respellings
from chain.shell.syntax import ShellSyntaxError, parse
from tests.shell import generated
from tests.shell.mutations import CASES
from tests.shell.stubbed import Stubbed, predicts


@pytest.fixture
def bash(tmp_path):
    return Stubbed(tmp_path, "bash")


def commands(seed):
    random = Random(seed)
    return (generated.command(random, random.randint(1, 3)) for _ in range(CASES))


def test_every_program_that_bash_runs_is_in_the_facts_with_its_arguments(bash):
    missed, judged = {}, 0
    for text in commands(seed=1):
        ran, facts = bash.runs(generated.PRELUDE + text), bash.facts(generated.PRELUDE + text)
        if ran and not facts.gaps and not facts.refusal:
            judged += 1
            if unseen := [words for words in ran if not any(predicts(run, words) for run in facts.runs)]:
                missed[text] = unseen
    assert missed == {}
    assert judged > CASES * 0.7, "asking about everything would pass too"


def test_damaged_commands_hide_no_program(bash):
    random, missed = Random(2), {}
    for text in commands(seed=3):
        text = generated.PRELUDE + generated.damaged(random, text)
        facts = bash.facts(text)
        if facts.gaps or facts.refusal:
            continue
        if unseen := {words[0] for words in bash.runs(text)} - {run.program for run in facts.runs}:
            missed[text] = unseen
    assert missed == {}


@pytest.mark.parametrize(
    "text",
    [
        "set - one a; $1",
        "((cat <<'E'\n$(one)\nE\ntwo) )",
        """: "$$(: "${e:-'$(one)'}")\"""",
        ": $(while cat <<E\na\nE\none; do env; two; break; done)",
    ],
)
def test_oddities_of_bash_hide_nothing(bash, text):
    facts = bash.facts(text)
    assert facts.gaps or bash.runs(text) <= {run.words for run in facts.runs}


def test_what_bash_accepts_is_parsed(bash):
    refused = {}
    for text in commands(seed=4):
        try:
            parse(text)
        except ShellSyntaxError as error:
            check = subprocess.run(["bash", "-n", "-c", text], capture_output=True, check=False)
            if check.returncode == 0 and not check.stderr:
                refused[text] = str(error)
    assert len(refused) <= CASES // 100, refused


@pytest.mark.parametrize(
    "text",
    ["one -a 'b c' d", 'x=1 one a && two "$x" | three # it\'s', "one <<EOF\ntwo\nEOF\nthree", "one a 2>&1 &"],
)
def test_respellings_run_the_same_programs_and_mentions_run_none(bash, text):
    ran = bash.runs(text)
    others = [each.command for each in respellings(text)]
    assert ran
    assert len(others) > 10
    assert [other for other in others if bash.runs(other) != ran] == []
    assert [each for each in mentions(text) if bash.runs(each.command)] == []
