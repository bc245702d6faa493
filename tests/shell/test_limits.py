"""No text crashes the reader, takes more than linear work, or passes without being understood."""

import sys
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from chain.files import Files
from chain.shell import Watch, facts_of
from chain.shell.catalog import index, program_named
from chain.shell.facts import TARGET_KINDS
from chain.shell.respell import mentions, respellings
from chain.shell.state import MAX_STEPS
from chain.shell.syntax import MAX_COMMANDS, MAX_DEPTH, MAX_LENGTH
from chain.shell.syntax.errors import MAX_PIECES
from tests.shell import generated

ODD_WORDS = (
    *(
        "",
        "-",
        "--",
        "/",
        ".",
        "..",
        "*",
        "~",
        "{}",
        ";",
        "+",
        "=",
        ":",
        "@",
        "[",
        "a=b",
        "h:",
        "h:p",
        "@f",
        "-1",
    ),
    *(
        "0",
        "٣",
        "²",
        "\ufdd0",
        "\ufdd07\ufdd0",
        "\udc80",
        "%s",
        "\\",
        "http://[",
        "-exec",
        "-name",
        "a b",
        ":::",
    ),
)
#: Each gives a command whose length grows with `n`.
LARGE = {
    "arguments": lambda n: "rm " + "file " * n,
    "commands": lambda n: "ls a; " * n,
    "chain": lambda n: "x=1 && " * n + "ls",
    "pipeline": lambda n: "cat | " * n + "cat",
    "here-document": lambda n: "cat > f <<EOF\n" + "a $b\n" * n + "EOF",
    "appends": lambda n: "echo a >> f; " * n,
    "variables": lambda n: "".join(f"v{i}=a; (ls); " for i in range(n)),
    "code": lambda n: "python3 - <<'EOF'\n" + "f('a')\n" * n + "EOF",
}


def facts(text):
    return facts_of(text, cwd="/home/dev/project", home="/home/dev")


def steps(text):
    """How many calls it takes, which unlike time is the same on every run."""
    calls = []
    sys.setprofile(lambda *_: calls.append(None))
    try:
        assert facts(text).refusal is None
    finally:
        sys.setprofile(None)
    return len(calls)


@pytest.mark.parametrize("shape", LARGE)
def test_work_grows_in_step_with_the_command(shape):
    facts(LARGE[shape](1))
    assert steps(LARGE[shape](1200)) < 4.4 * steps(LARGE[shape](300))


def test_much_sql_that_may_destroy_counts_as_destructive_and_is_not_refused():
    command = "psql <<E\n" + "insert into a values (1);\n" * 500 + "drop index i;\nE\n"
    found = facts("".join(command.replace("psql", f"psql db{n}") for n in range(10)))
    assert found.refusal is None
    assert ["destroys-data" in run.traits for run in found.runs] == [False] + [True] * 9


def test_a_command_of_a_megabyte_is_read_to_its_end():
    found = facts("cat > notes <<'EOF'\n" + "some text\n" * 100_000 + "EOF\nkill -9 -1")
    assert "signals-group" in found.runs[-1].traits


@pytest.mark.parametrize(
    ("text", "limit"),
    [
        pytest.param("a" * (MAX_LENGTH + 1), "longer than", id="length"),
        pytest.param("a;" * (MAX_COMMANDS + 1), "holds more than", id="commands"),
        pytest.param(": " + "$a" * MAX_PIECES, "words, quotations", id="pieces"),
        pytest.param("rm " + "a " * MAX_STEPS, "commands and paths", id="paths"),
        *(
            pytest.param(opener * 5000, "nests more than", id=opener)
            for opener in (
                "$(",
                "( ",
                "{ ",
                "${a:-",
                "$((",
                '"$(',
                "if ",
                "a=(b=(",
                "coproc ",
                "f() { ",
                "<(",
            )
        ),
        ("sudo " * 100 + "ls", "nests more than"),
        ("eval " * 100 + "ls", "nests more than"),
        ("x='eval $x'; eval $x", "nests more than"),
        ("echo " + "{a,b}" * 30, "braces"),
        ("x=ab; " + "x=$x$x; " * 60, "too much"),
        (
            "f0() { ls; }; "
            + "".join(f"f{i + 1}() {{ f{i}; f{i}; f{i}; f{i}; }}; " for i in range(12))
            + "f12",
            "commands and paths",
        ),
    ],
)
def test_a_command_past_a_limit_is_refused_by_name(text, limit):
    assert limit in facts(text).refusal


@pytest.mark.parametrize(("opener", "closer"), [("echo $(", ")"), ("( ", " )"), ("if a; then ", "; fi")])
def test_nesting_within_the_limit_is_followed(opener, closer):
    depth = MAX_DEPTH - 3
    assert "deep" in {run.program for run in facts(opener * depth + "deep" + closer * depth).runs}


@given(st.text() | st.lists(st.sampled_from((*generated.NOISE, *ODD_WORDS, "a", ">"))).map("".join))
def test_any_text_gives_facts_and_respellings(text):
    found = facts(text)
    if "\0" in text:
        assert found.gaps
    assert all(each.command != text for each in respellings(text) + mentions(text))


def test_every_target_is_found_with_any_arguments(tmp_path):
    random, files = Random(0), Files({"/": tmp_path})
    watch = Watch(frozenset({"X"}), frozenset(TARGET_KINDS))
    for name in index():
        first, program = program_named(name.split()[0]), program_named(name)
        words = (*ODD_WORDS, *first.flags, *program.flags, "a:b", "a://b/c?d", "+", ":", "ns", "a/*:b")
        for _ in range(12 if first.targets or program.switches else 0):
            arguments = " ".join(f"'{word}'" for word in random.choices(words, k=random.randrange(5)))
            text = f"{name} {arguments} {random.choice(('', '$x'))}; {name}"
            found = facts_of(text, cwd="/", home="/home/dev", files=files, watch=watch)
            assert name.split()[0] in {run.program for run in found.runs}


def test_every_known_program_takes_any_arguments():
    random = Random(0)
    for name in index():
        words = (*ODD_WORDS, *program_named(name).flags)
        for _ in range(12):
            arguments = " ".join(f"'{word}'" for word in random.choices(words, k=random.randrange(5)))
            found = facts(f"{random.choice(('', 'a | '))}\\{name} {arguments} {random.choice(('', '$x'))}")
            assert name.split()[0] in {run.program for run in found.runs}
