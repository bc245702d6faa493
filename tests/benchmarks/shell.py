"""The cost of a command's facts, for everyday commands and for huge ones."""

from functools import partial
from pathlib import Path

from chain.shell import facts_of
from tests.benchmarks.harness import Figure, medians

EVERYDAY = Path(__file__).parents[1] / "shell/cases/everyday.txt"
LINE = "grep -n 'some text' src/module.py | head -5 > out.txt\n"
OVERSIZED = (
    LINE * 4_900,
    LINE * 70_000,
    "rm " + "a " * 90_000,
    "curl -sS -H 'a: b' -d @x https://a.test/b -o f;" * 6_000,
    "f0() { ls; }; " + "".join(f"f{i + 1}() {{ f{i}; f{i}; f{i}; }}; " for i in range(12)) + "f12",
)
#: Patterns that backtrack would take minutes on these.
REPETITIVE = (
    "[ a" + " " * 100_000 + "b ] || ls",
    "killall '" + "\\ " * 50_000 + "'",
    "npm '" + "${" * 50_000 + "'",
    "ls '" + "*" * 100_000 + "a' | sort",
)

facts = partial(facts_of, cwd="/home/dev/project", home="/home/dev")


def script(size):
    text = LINE * (size // len(LINE))
    assert facts(text).refusal is None
    return partial(facts, text)


def measure():
    commands = EVERYDAY.read_text(encoding="utf-8").split("\n")[1:-1]
    commands = [command.replace("⏎", "\n") for command in commands]
    [everyday] = medians(lambda: [facts(command) for command in commands])
    yield Figure("facts of an everyday command", everyday / len(commands), "ms")
    known, unknown = medians(
        *(lambda s=s: [facts(each, shell=s) for each in commands] for s in ("bash", None))
    )
    yield Figure("an unknown shell over bash", unknown / known, "x", at_most=1.5)
    small, large = medians(script(10_000), script(100_000), runs=3)
    yield Figure("facts of a 100 kB script", large, "ms")
    yield Figure("100 kB script over 10 kB script", large / small, "x", at_most=15)
    slowest = max(medians(*(partial(facts, text) for text in REPETITIVE), runs=3))
    yield Figure("slowest repetitive command of 100 kB", slowest, "ms")
    assert all(facts(text).refusal for text in OVERSIZED)
    slowest = max(medians(*(partial(facts, text) for text in OVERSIZED), runs=3))
    yield Figure("slowest refusal of an oversized command", slowest, "ms")
