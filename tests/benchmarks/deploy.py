"""How long an admin waits for `deploy` and `verify`, beside a bare session in the same sandbox."""

import sys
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
        lastword("deploy", "--apply")()
        yield from _runtime(Path(root, "opt/lastword/runtime"))


def _runtime(runtime):
    """The authorizer warms up and ends at once, as its input is empty."""
    files = {path.stat().st_ino: path.stat().st_size for path in runtime.rglob("*") if path.is_file()}
    yield Figure("the runtime on disk", sum(files.values()) / 1e6, "MB")
    module = ("authz.agents.claude.server", runtime / "config.json")
    options = {"statuses": (0,), "input": b"", "env": {"HOME": str(runtime.parents[2] / "home/dev")}}
    own, plain = medians(
        command(runtime / "lastword-runtime", "run", "", *module, **options),
        command(sys.executable, "-I", "-m", *module, **options),
    )
    yield Figure("starting the authorizer", own, "ms")
    yield Figure("the same, over starting it in lastword's own Python", own / plain, "x", at_most=1.05)
