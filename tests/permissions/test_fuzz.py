import fnmatch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chain.permissions import Permissions
from chain.permissions.wildcards import SubstringIndex, fits
from chain.settings import Document
from chain.settings.documents import Rule
from chain.settings.layers import load_settings
from chain.trace import Call
from tests.support.permissions import as_call, fetch, machine_of, read, write

PIECES = [
    *"()[]{}*?!\\/.:~$`'\" \n\0|&;<>#=-,aé\ud800",
    "**",
    ":*",
    "//",
    "domain:",
    "rm",
    "cd",
    "xargs",
    "env",
    "time",
]
noise = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)
tools = st.sampled_from(["Bash", "Read", "Edit", "WebFetch", "Skill", "Agent", "mcp__a", ""])
rule_texts = noise | st.builds("{}({})".format, tools, noise)
decisions = st.sampled_from(["allow", "ask", "deny"])


@pytest.fixture(scope="module")
def under(tmp_path_factory):
    machine = machine_of({}, tmp_path_factory.mktemp("machine"))
    empty, document = load_settings(machine), Document("user", "settings.json")

    def permissions(pairs):
        rules = tuple(Rule(decision, text, "user", document, 0) for decision, text in pairs)
        return Permissions(machine, empty._replace(rules=rules))

    return permissions


def calls_with(text):
    skill = Call("Skill", {"skill": text})
    return [as_call(text), as_call(f"cat {text}"), read(text), write(text), fetch(f"https://{text}"), skill]


@settings(max_examples=400)
@given(st.lists(st.tuples(decisions, rule_texts), max_size=5), noise)
def test_any_rules_and_input_get_a_verdict_that_one_more_deny_never_loosens(under, pairs, text):
    for call in calls_with(text):
        permissions = under(pairs)
        assert permissions.check(call).decision in ("allow", "ask", "deny")
        permissions.rejects(call)
        permissions.ran(call)
        assert under([*pairs, ("deny", call.tool)]).check(call).decision == "deny"


@given(st.text("ab*", max_size=8), st.text("ab", max_size=8))
def test_wildcards_match_as_fnmatch_does(pattern, text):
    assert fits(pattern.split("*"), text) == fnmatch.fnmatchcase(text, pattern)


@given(st.lists(st.text("abc", max_size=5), min_size=13, max_size=30), st.text("abc", max_size=12))
def test_a_shortlist_keeps_every_match_in_order(pieces, text):
    candidates = SubstringIndex((piece, piece) for piece in pieces).candidates(text)
    assert [each for each in candidates if each in text] == [each for each in pieces if each in text]


@pytest.mark.parametrize(
    ("rule", "call"),
    [
        ("Bash(" + "*a" * 200 + "b)", as_call("a" * 9_000)),
        ("Read(" + "*a" * 100 + "b)", read("a" * 250)),
        ("Read(" + "**/a/" * 100 + "b)", read("a/" * 500)),
        ("Read(" + "[" * 2_000 + ")", read("a")),
        ("WebFetch(domain:" + "*a" * 100 + "b)", fetch("https://" + "a" * 5_000)),
        ("Bash(b)", as_call("nice " * 20_000 + "a")),
        ("Bash(b)", as_call("sudo " * 20_000 + "a")),
        ("Bash(b)", as_call("echo " + "{." * 50_000 + "[" * 50_000)),
        ("Bash(b)", as_call(";".join(f"v{n}=1" for n in range(10_000)))),
    ],
    ids=range(9),
)
def test_patterns_that_would_make_a_regex_backtrack_come_back(under, rule, call):
    assert under([("deny", rule)]).check(call).rulings == ()
