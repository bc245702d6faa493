"""Replay's time for a call on one core, and its speed and memory on a 1 GB transcript."""

import json
import os
import subprocess
import sys
import tempfile
from itertools import cycle, islice
from pathlib import Path

from authz.analysis.calls import bash
from authz.decision import Verdict
from authz.log import DecisionLog
from tests.benchmarks.harness import LASTWORD, Figure
from tests.benchmarks.policy import SESSION, everyday
from tests.support.policies import PROJECT, Site
from tests.support.transcripts import SAMPLE

CALLS = 20_000


def replayed(site, path, calls):
    """The CPU seconds, start-up included, and the peak megabytes."""
    words = [LASTWORD, "replay", path, "--jobs", "1", "--format", "json", *site.options]
    words += (f"--env={name}={value}" for name, value in SESSION.items())
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    report = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    assert (report["calls"], report["damaged"]) == (calls, 0)
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def commands(count):
    """All differ, so that no verdict is remembered."""
    lines = cycle(command for command in everyday() if "\n" not in command)
    return (f"{command} # {number}" for number, command in enumerate(islice(lines, count)))


def write_commands(path):
    path.write_text("\n".join(commands(CALLS)), encoding="utf-8")
    return CALLS


def write_log(path):
    log = DecisionLog(path)
    for command in commands(CALLS):
        log.record(
            bash(command), Verdict("allow", ()), revision="", session="a", project=PROJECT, cwd=PROJECT
        )
    return CALLS


def write_transcript(path, size=None):
    """The sample's call and result again and again. With a `size`, each has 20 kB of output."""
    lines = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)
    call = next(line for line in lines if '"echo one"' in line and '"assistant"' in line)
    result = next(line for line in lines if '"content":"one"' in line)
    result = result.replace('"one"', json.dumps("some output\n" * (850 if size else 40)))
    calls = size // len(call + result) + 1 if size else CALLS
    with path.open("w", encoding="utf-8") as file:
        file.writelines(call.replace('"echo one"', json.dumps(each)) + result for each in commands(calls))
    return calls


def measure():
    with tempfile.TemporaryDirectory() as folder:
        site = Site(Path(folder))
        for kind, write in (("list", write_commands), ("transcript", write_transcript), ("log", write_log)):
            path = Path(folder, kind)
            seconds, _ = replayed(site, path, calls := write(path))
            yield Figure(f"a call in a {kind}, on one core", seconds / calls * 1e3, "ms", at_most=0.25)
        calls = write_transcript(path := Path(folder, "large"), 10**9)
        seconds, megabytes = replayed(site, path, calls)
        yield Figure(f"a 1 GB transcript of {calls:,} calls", seconds, "s", at_most=19)
        yield Figure("its process", megabytes, "MB", at_most=300)
