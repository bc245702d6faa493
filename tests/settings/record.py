"""Add what a binary does with each case to `observed.json`.

usage: python -m tests.settings.record BINARY VERSION [CASE...]    (default: the cases not yet recorded)
"""

import json
import sys
from pathlib import Path

from chain.live.sandbox import observe
from tests.settings.cases import CASES

OBSERVED = Path(__file__).with_name("observed.json")


def write_bytes(scenario, root):
    for path, content in scenario.get("bytes", {}).items():
        (root / path[1:]).parent.mkdir(parents=True, exist_ok=True)
        (root / path[1:]).write_bytes(content)


def summary(chain, outcome):
    """The log adds `+name` to an id where the manifest's name is not the marketplace's."""
    return " ".join([*(f"{plugin.partition('+')[0]}:{tier}" for plugin, tier in chain), outcome])


def run(scenario, claude):
    plain = {key: value for key, value in scenario.items() if key != "bytes"}
    return observe(plain, claude, prepare=lambda root: write_bytes(scenario, root))


def summary_of(seen):
    return summary(seen.chain, seen.outcomes[0]) if seen.starts else "refuses"


def main(claude, version, *names):
    observed = json.loads(OBSERVED.read_text())
    for name in names or [name for name in CASES if version not in observed.get(name, {})]:
        observed.setdefault(name, {})[version] = summary_of(run(CASES[name], claude))
    lines = [f"{json.dumps(name)}: {json.dumps(observed[name])}" for name in CASES if name in observed]
    OBSERVED.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
