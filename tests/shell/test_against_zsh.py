"""Zsh runs generated commands whose programs are stubs that record their arguments."""

import shutil
from random import Random

import pytest

from tests.shell import generated
from tests.shell.mutations import CASES
from tests.shell.stubbed import Stubbed, predicts

pytestmark = pytest.mark.skipif(not shutil.which("zsh"), reason="zsh is not installed")


@pytest.fixture
def zsh(tmp_path):
    return Stubbed(tmp_path, "zsh")


def commands(seed):
    random, shapes = Random(seed), generated.SHAPES + generated.ZSH_SHAPES
    return (generated.command(random, random.randint(1, 3), shapes) for _ in range(CASES))


def unseen(ran, facts):
    return [words for words in ran if not any(predicts(run, words) for run in facts.runs)]


@pytest.mark.parametrize("shape", generated.ZSH_SHAPES)
def test_each_form_of_its_own_is_read_exactly(zsh, shape):
    text = generated.PRELUDE + generated.filled(shape, "one a", "two b", 1)
    ran, facts = zsh.runs(text), zsh.facts(text)
    assert ran
    assert ran <= {(run.program, *run.words[1:]) for run in facts.runs}
    assert not facts.gaps or "| read" in shape


def test_every_program_that_zsh_runs_is_in_the_facts_with_its_arguments(zsh):
    missed, judged = {}, 0
    for text in commands(seed=1):
        ran, facts = zsh.runs(generated.PRELUDE + text), zsh.facts(generated.PRELUDE + text)
        if ran and not facts.gaps and not facts.refusal:
            judged += 1
            if words := unseen(ran, facts):
                missed[text] = words
    assert missed == {}
    assert judged > CASES * 0.6, "asking about everything would pass too"


def test_damaged_commands_hide_no_program(zsh):
    random, missed = Random(2), {}
    for text in commands(seed=3):
        text = generated.PRELUDE + generated.damaged(random, text)
        facts = zsh.facts(text)
        if facts.gaps or facts.refusal:
            continue
        if hidden := {words[0] for words in zsh.runs(text)} - {run.program for run in facts.runs}:
            missed[text] = hidden
    assert missed == {}
