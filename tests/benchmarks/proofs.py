"""`diff` on large sets, on every single edit to a shipped policy, and on changes to marks."""

import json
import tempfile
from pathlib import Path
from random import Random

from tests.benchmarks.harness import LASTWORD, Figure, command, medians
from tests.support import proving
from tests.support.policies import forbid

#: Each kind as it was, tightened and loosened.
POLICIES = [
    (
        "run",
        'resource.name == "toolN" && [X].contains(resource.subcommand)',
        ('"a", "b"', '"a", "b", "c"', '"a"'),
    ),
    ("write", 'resource in Path::"./dirN/X"', ("gen", "", "gen/old")),
    ("fetch", 'resource in Host::"XhostN.example"', ("api.", "", "v1.api.")),
]
RULES = [("Bash(toolN X*)", ("run ", "", "run all ")), ("Read(dirN/X)", ("*.key", "**", "a*.key"))]


def _filled(kinds, count, is_changed):
    for number in range(count):
        *action, template, values = kinds[number % len(kinds)]
        step, rest = divmod(number, count // 10)
        value = values[1 + step % 2 if is_changed and rest == step else 0]
        yield *action, template.replace("N", str(number)).replace("X", value), f"p{number}"


def _timed(folder, count):
    for side in (0, 1):
        (folder / f"{side}.cedar").write_text(
            "".join(forbid(*each) for each in _filled(POLICIES, count, side))
        )
        deny = [text for text, _ in _filled(RULES, count, side)]
        (folder / f"{side}.json").write_text(json.dumps({"permissions": {"deny": deny}}))
    jobs = (
        command(LASTWORD, "diff", folder / f"0.{kind}", folder / f"1.{kind}") for kind in ("cedar", "json")
    )
    return medians(*jobs, runs=3)


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        for count in (500, 5000):
            for kind, took in zip(("policies", "rules"), _timed(Path(scratch), count), strict=True):
                yield Figure(f"{count:,} {kind} with ten changed", took, "ms", at_most=4 * count)
    pairs = (proving.session_pair(Random(seed))[1] for seed in range(1000, 1400))
    marked = [proving.decide(*(proving.policies(*side) for side in pair))[0] for pair in pairs]
    yield Figure("decided of 400 pairs with marks", 100 - marked.count("undecided") / 4, "%", at_least=95)
    results = [result for policy in proving.SHIPPED for result in proving.results_of_edits(policy)]
    yield Figure(
        f"undecided of {len(results):,} edits to shipped policies", results.count("undecided"), "", at_most=0
    )
