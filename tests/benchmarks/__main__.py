"""`python -m tests.benchmarks [AREA...]` prints each figure beside its target."""

import compileall
import importlib
import sys
from pathlib import Path

# An installed lastword has its bytecode; a checkout may not.
for package in ("authz", "chain", "policies"):
    compileall.compile_dir(Path(__file__).parents[2] / package, quiet=1)

areas = sorted({path.stem for path in Path(__file__).parent.glob("[a-z]*.py")} - {"harness"})
missed = False
for area in sys.argv[1:] or areas:
    print(f"\n{area}")
    for figure in importlib.import_module(f"tests.benchmarks.{area}").measure():
        bounds = {"at most": figure.at_most, "at least": figure.at_least}
        target = ", ".join(f"{word} {bound:.3g}" for word, bound in bounds.items() if bound is not None)
        mark = "" if figure.met else "  MISSED"
        print(f"  {figure.name:<64} {figure.value:>11,.3f} {figure.unit:<6} {target}{mark}", flush=True)
        missed |= not figure.met
sys.exit(missed)
