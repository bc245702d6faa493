"""The test kit beside the real binary, and the cost of reading a mod and of having the plugin installed."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import permutations
from pathlib import Path

from authz.analysis.search.random_calls import drawn
from chain.live.sandbox import observe
from chain.mods.source import read_source
from chain.plugins.folder import read_plugin
from tests.benchmarks.harness import LASTWORD, Figure, claude, medians
from tests.source.cases import idioms
from tests.support.kit_mods import BODIES, write_mod
from tests.support.losing_pairs import losing_pairs
from tests.support.scenarios import MANAGED, bash, mod

#: Each can affect every call, so that the kit leaves no order out.
FIVE = ("check-guard", "approver", "prompt-lifter", "echo-approver", "wrapper")
CALLS = [bash(f"touch marker{number}") for number in range(20)]
#: Every order costs the binary about the same, so one in this many is run, and the time multiplied.
STRIDE = 10


def seconds_in_kit(folder):
    (folder / "calls.jsonl").write_text("\n".join(map(json.dumps, CALLS)))
    mods = [write_mod(folder, name) for name in FIVE]
    start = time.perf_counter()
    argv = [LASTWORD, "test", *mods, "--calls", folder / "calls.jsonl", "--format", "json"]
    report = json.loads(subprocess.run(argv, capture_output=True, check=False).stdout)
    seconds = time.perf_counter() - start
    assert report["exhaustive"] and (report["coverage"]["orders"], report["coverage"]["objections"]) == (
        120,
        20,
    )
    return seconds


def seconds_in_binary():
    start = time.perf_counter()
    for order in list(permutations(FIVE))[::STRIDE]:
        for settings in ({}, {"managed": MANAGED}):
            mods = {name: mod(BODIES[name]) for name in order}
            seen = observe(
                {"name": "order", "mods": mods, "calls": CALLS, "person": "yes", **settings}, claude()
            )
            assert "unknown" not in seen.outcomes
    return (time.perf_counter() - start) * STRIDE


def microseconds_to_import_the_plugin():
    argv = [sys.executable, "-X", "importtime", "-c", "import pytest, authz.pytest_plugin"]
    return int(
        subprocess.run(argv, capture_output=True, text=True, check=True).stderr.splitlines()[-1].split("|")[1]
    )


def ten_mods(folder):
    """Five pairs that each lose an objection, the approvers first."""
    pairs = drawn(losing_pairs(), 50)[9::10]
    bodies = [*(pair.approver for pair in pairs), *(pair.guard for pair in pairs)]
    return [write_mod(folder, f"mod{at}", body) for at, body in enumerate(bodies)]


def processor_seconds(*argv):
    before = sum(os.times()[2:4])
    assert subprocess.run([LASTWORD, *argv], capture_output=True, check=False).returncode == 1
    return sum(os.times()[2:4]) - before


def measure():
    with tempfile.TemporaryDirectory() as folder:
        mods = ten_mods(Path(folder))
        yield Figure("testing ten mods, in processor time", processor_seconds("test", *mods), "s", at_most=15)
        loaded = [f"--plugin-dir=/{each.name}" for each in mods]
        auditing = processor_seconds("audit", "--root", folder, *loaded)
        yield Figure("auditing them, in processor time", auditing, "s", at_most=2)
    with tempfile.TemporaryDirectory() as folder:
        ours, theirs = seconds_in_kit(Path(folder)), seconds_in_binary()
        plugins = [read_plugin(write_mod(Path(folder), name, files)) for name, files in idioms().items()]
        (reading,) = medians(lambda: [read_source(plugin) for plugin in plugins])
    yield Figure("120 orders of five mods on 20 calls, on two machines", ours, "s")
    yield Figure("the same on Claude Code, from every tenth order", theirs, "s")
    yield Figure("how many times as fast the kit is", theirs / ours, "x", at_least=20)
    yield Figure("reading a small mod's source", reading / len(plugins), "ms", at_most=5)
    yield Figure("importing the pytest plugin", microseconds_to_import_the_plugin() / 1e3, "ms", at_most=10)
