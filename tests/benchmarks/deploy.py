"""How long an admin waits for `deploy` and `verify`, beside a bare session in the same sandbox."""

import tempfile
from pathlib import Path

from chain.live.sandbox import observe
from chain.live.scenario import lay_out
from tests.benchmarks.harness import LASTWORD, Figure, claude, command, medians
from tests.support.scenarios import MANAGED, bash


def measure():
    with tempfile.TemporaryDirectory() as root:
        lay_out({"managed": MANAGED}, Path(root))

        def lastword(*words):
            return command(LASTWORD, *words, "--root", root, statuses=(0,))

        jobs = {
            "deploy, plan only": lastword("deploy"),
            "deploy --apply": lastword("deploy", "--apply"),
            "verify --root": lastword("verify", "--claude", claude()),
            "deploy --remove": lastword("deploy", "--remove"),
            "one call in the sandbox, without lastword": lambda: observe({"calls": [bash("echo")]}, claude()),
        }
        for name, milliseconds in zip(jobs, medians(*jobs.values(), runs=3), strict=True):
            yield Figure(name, milliseconds, "ms")
