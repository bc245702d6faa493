"""What the benchmarks share: a figure, and ways to time things side by side."""

import os
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

LASTWORD = str(Path(sys.executable).with_name("lastword"))


class Figure(NamedTuple):
    name: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self):
        too_high = self.at_most is not None and self.value > self.at_most
        too_low = self.at_least is not None and self.value < self.at_least
        return not (too_high or too_low)


def claude():
    if not os.path.isfile(path := os.environ.get("LASTWORD_CLAUDE", "")):
        sys.exit("LASTWORD_CLAUDE must name a Claude Code binary")
    return os.path.realpath(path)


def medians(*jobs, runs=7):
    """The median milliseconds of each job. They take turns, so that noise falls on all alike."""
    times = [[] for _ in jobs]
    for _ in range(runs):
        for job, seen in zip(jobs, times, strict=True):
            start = time.perf_counter()
            job()
            seen.append((time.perf_counter() - start) * 1e3)
    return [statistics.median(seen) for seen in times]


def command(*argv, statuses=(0, 1), **options):
    """A job that runs a program. One that fails would time as fast, so it stops the benchmark."""

    def job():
        done = subprocess.run([str(word) for word in argv], capture_output=True, check=False, **options)
        if done.returncode not in statuses:
            raise RuntimeError(f"{argv} exited {done.returncode}: {done.stderr[-500:]}")

    return job
