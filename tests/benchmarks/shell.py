"""The cost of a command's facts, for everyday commands and for huge ones."""

from functools import partial
from pathlib import Path

from chain.shell import facts_of
from tests.benchmarks.harness import Figure, medians

EVERYDAY = Path(__file__).parents[1] / "shell/cases/everyday.txt"
LINE = "grep -n 'some text' src/module.py | head -5 > out.txt\n"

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
    small, large = medians(script(100_000), script(1_000_000), runs=3)
    yield Figure("facts of a 1 MB script", large, "ms")
    yield Figure("1 MB script over 100 kB script", large / small, "x", at_most=15)
