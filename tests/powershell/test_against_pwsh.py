"""The parser and the cmdlet data beside those of `pwsh`, which parses the texts and runs none."""

import json
import random
from collections import Counter
from pathlib import Path

import pytest

from chain.shell.powershell.binding import cmdlets
from chain.shell.powershell.syntax import parse
from chain.shell.powershell.syntax.tree import Command, Member, Redirect, Text
from chain.shell.syntax import ShellLimitError, ShellSyntaxError
from tests.shell.mutations import CASES, POWERSHELL, SEED, mutated

pytestmark = pytest.mark.live

HERE = Path(__file__).parent


def texts_in(name):
    lines = (HERE / name).read_text(encoding="utf-8").splitlines()
    return [line.replace("⏎", "\n") for line in lines if not line.startswith("== ")]


SHAPES = texts_in("syntax.txt")
WHOLE = SHAPES + texts_in("labelled.txt")


def damaged(count):
    chance = random.Random(SEED)
    for _ in range(count):
        text = mutated(chance, chance.choice(SHAPES if chance.random() < 0.6 else WHOLE), POWERSHELL)
        yield text.removeprefix("\ufeff").encode(errors="replace").decode()  # Read as in a file.


TEXTS = [*WHOLE, *damaged(5 * CASES)]


@pytest.fixture(scope="module")
def real(run_pwsh, tmp_path_factory):
    home = tmp_path_factory.mktemp("pwsh")
    names = sorted({each.name for each in cmdlets().values() if each.parameters})
    # The first character keeps a text from being read as a date.
    (home / "asked.json").write_text(json.dumps({"texts": [f"_{text}" for text in TEXTS], "cmdlets": names}))
    return run_pwsh(HERE / "describe.ps1", home / "asked.json")


def nodes_of(text):
    found, pending = {}, [parse(text)]
    for node in pending:
        found[id(node)] = node
        pending += (each for each in node if isinstance(each, tuple))
    return found.values()


def missing(text, theirs):
    nodes = nodes_of(text)
    names = Counter(
        node.name.value if isinstance(node.name, Text) else "" for node in nodes if isinstance(node, Command)
    )
    lost = Counter(words[0] for words in theirs["commands"]) - names
    methods = sum(isinstance(node, Member) and node.arguments is not None for node in nodes)
    files = sum(isinstance(node, Redirect) for node in nodes)
    # A name that lastword takes to be computed is asked about.
    unnamed = names[""] - sum(not words[0] for words in theirs["commands"])
    return lost.total() > max(unnamed, 0) or methods < theirs["methods"] or files < theirs["files"]


def test_whole_texts_have_the_same_commands_and_words(real):
    for text, theirs in zip(WHOLE, real["parsed"], strict=False):
        assert theirs["valid"], text
        assert not missing(text, theirs), text
        ours = [(node.name, *node.arguments) for node in nodes_of(text) if isinstance(node, Command)]
        for words in theirs["commands"] if "--%" not in text else ():
            assert any(
                len(each) == len(words)
                and all(not word or Text(word) == node for word, node in zip(words, each, strict=True))
                for each in ours
            ), (text, words)


def test_no_command_method_or_redirection_is_lost_from_a_damaged_text(real):
    lost, compared = [], 0
    for text, theirs in zip(TEXTS, real["parsed"], strict=True):
        try:
            lost += [text] if theirs["valid"] and missing(text, theirs) else []
            compared += theirs["valid"]
        except (ShellSyntaxError, ShellLimitError):
            pass  # It is asked about, or denied.
    assert lost == []
    assert compared > len(TEXTS) / 4


def test_each_alias_of_a_listed_cmdlet_leads_to_it(real):
    known = cmdlets()
    expected = {
        alias: name for alias, name in real["aliases"].items() if alias in known or name.lower() in known
    }
    assert {alias: known[alias].name for alias in expected if alias in known} == expected


def test_parameters_take_values_exactly_where_the_real_ones_do(real):
    wrong = [
        (cmdlet.name, spelling)
        for cmdlet in cmdlets().values()
        for spelling, parameter in (cmdlet.parameters or {}).items()
        if real["cmdlets"].get(cmdlet.name, {}).get(spelling) == (parameter.role is not None)
    ]
    assert wrong == []
    assert real["cmdlets"]["Remove-Item"]["recurse"]
