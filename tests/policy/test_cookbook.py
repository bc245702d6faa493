"""The recipes of docs/guides/cookbook.md, as an admin would install and try them."""

import json
from pathlib import Path

import pytest

from chain.shell.catalog import read_data
from chain.shell.facts import OPERATIONS
from chain.trace import STRICTNESS
from tests.support.cookbook import RECIPES, blocks, equip
from tests.support.policies import PROJECT

SECTIONS = Path(__file__).with_name("cookbook_cases.txt").read_text(encoding="utf-8").split("\n== ")[1:]
EXCEPTION = "A two-hour exception for one person"


def call(text):
    tool, _, fields = text.partition(" ")
    if fields.startswith("{"):
        return {"tool": tool, "input": json.loads(fields)}
    return {"tool": "Bash", "input": {"command": text.replace("⏎", "\n")}}


@pytest.mark.parametrize("titles", [*([title] for title in RECIPES if title != EXCEPTION), RECIPES], ids=len)
def test_the_recipes_pass_the_check_alone_and_together(site, capsys, titles):
    text = "".join(RECIPES[title] for title in titles)
    assert "@match" in blocks(text, "cedar")
    equip(site, text)
    status, output, error = site.lastword(capsys, "policy", "check", "--now", "2030-01-31T15:00Z")
    assert (status, error) == (0, ""), output


@pytest.mark.parametrize("section", SECTIONS, ids=lambda section: section.partition("\n")[0])
def test_spellings_are_stopped_and_harmless_neighbours_are_not(site, capsys, section):
    heading, *lines = section.strip().split("\n")
    ids, dashes, options = heading.partition("--")
    expected = {line[6:]: line[:6].strip() for line in lines}
    equip(site)
    calls = site.write("/calls.jsonl", "\n".join(json.dumps(call(text)) for text in expected))
    words = ("--calls", calls, "--project", PROJECT, "--format", "json", *(dashes + options).split())
    _, output, error = site.lastword(capsys, "check", *words)
    assert error == ""
    found = {}
    for text, answer in zip(expected, map(json.loads, output.splitlines()), strict=True):
        # No policy at all may object to a harmless call.
        votes = [vote for vote in answer["votes"] if vote["kind"] == "policy"]
        own = [vote for vote in votes if expected[text] == "allow" or vote["source"] in ids.split()]
        found[text] = max((vote["decision"] for vote in own), key=STRICTNESS.get, default="allow")
    assert found == expected


@pytest.mark.parametrize("slip", ["rival.example", "@Rival.Example", "*@rival.example", "@rïval.example"])
def test_a_recipient_that_could_never_match_is_refused(site, capsys, slip):
    equip(site, RECIPES["No mail to a domain"].replace('"@rival.example"', f'"{slip}"'))
    status, _, error = site.lastword(capsys, "policy", "check")
    assert status == 2
    assert f"`{slip}` can never be a recipient" in error


def test_the_data_describes_each_operation():
    assert read_data("operations.toml").keys() == OPERATIONS
