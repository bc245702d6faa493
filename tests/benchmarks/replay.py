"""Replay's speed and memory on a million different calls, and on a 1 GB transcript."""

import json
import os
import subprocess
import sys
import tempfile
import time
from itertools import cycle, islice
from pathlib import Path

from tests.benchmarks.harness import LASTWORD, Figure
from tests.benchmarks.policy import everyday
from tests.support.policies import Site
from tests.support.transcripts import SAMPLE


def replayed(site, path):
    """The report, the seconds, and the peak megabytes of the largest process."""
    start = time.perf_counter()
    words = [LASTWORD, "replay", path, "--format", "json", *site.options]
    process = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    report = json.load(process.stdout)
    usage = os.wait4(process.pid, 0)[2]
    return report, time.perf_counter() - start, usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)


def write_commands(path, calls):
    commands = cycle(command for command in everyday() if "\n" not in command)
    with path.open("w", encoding="utf-8") as file:
        file.writelines(f"{command} # {number}\n" for number, command in enumerate(islice(commands, calls)))


def write_transcript(path, size):
    """The sample's call and result again and again, each call new and with 20 kB of output."""
    lines = SAMPLE.read_text(encoding="utf-8").splitlines(keepends=True)
    call = next(line for line in lines if '"echo one"' in line and '"assistant"' in line)
    result = next(line for line in lines if '"content":"one"' in line).replace(
        '"one"', json.dumps("some output\n" * 850)
    )
    calls = size // len(call + result) + 1
    with path.open("w", encoding="utf-8") as file:
        for number, command in enumerate(islice(cycle(everyday()), calls)):
            file.write(call.replace('"echo one"', json.dumps(f"{command}\n# {number}")) + result)
    return calls


def measure():
    with tempfile.TemporaryDirectory() as folder:
        site, path = Site(Path(folder)), Path(folder, "input")
        calls = write_transcript(path, 10**9)
        report, seconds, megabytes = replayed(site, path)
        assert (report["calls"], report["damaged"]) == (calls, 0)
        yield Figure(f"a 1 GB transcript of {calls:,} calls", seconds, "s")
        yield Figure("its largest process", megabytes, "MB", at_most=300)
        write_commands(path, 10**6)
        report, seconds, megabytes = replayed(site, path)
        assert report["calls"] == 10**6
        yield Figure("a million different commands", seconds, "s")
        yield Figure("its largest process", megabytes, "MB", at_most=300)
