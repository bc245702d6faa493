"""Auditing 10,000 snapshots that have 20 distinct chains, and 1,000 that have rules of their own."""

import itertools
import json
import tempfile
from pathlib import Path

from authz.analysis.fleet.capture import take_snapshot
from chain.live.scenario import lay_out, machine_for
from tests.benchmarks.harness import LASTWORD, Figure, command, medians
from tests.benchmarks.mod_audits import APPROVER, GUARD, WATCHER
from tests.support.fleets import own_settings, write_fleet
from tests.support.scenarios import enabling, mod

BODIES = {"approver": APPROVER, "guard": GUARD, "other": GUARD, "watcher": WATCHER}
MODS = {name: mod(body.replace("N", f"-{name}-"), "market") for name, body in BODIES.items()}
MANAGED = {"permissions": {"deny": ["Bash(rm -rf *)", "Bash(curl *)", "Read(.env)"]}}
CHAINS = list(itertools.permutations(MODS))[:20]
OWN = "A-SETTING-OF-ITS-OWN"


def snapshot_text(root, order):
    scenario = {"mods": MODS, "managed": MANAGED, "user": {**enabling("market", *order), "language": OWN}}
    lay_out(scenario, root)
    return take_snapshot(machine_for(scenario, root), "NAME").text()


def per_snapshot(folder, texts, count, own):
    folder.mkdir()
    for number, text in zip(range(count), itertools.cycle(texts)):
        text = text.replace('"NAME"', json.dumps(f"host{number}")).replace(OWN, own(number))
        (folder / f"{number}.json").write_text(text, encoding="utf-8")
    [total] = medians(command(LASTWORD, "audit", folder, "--format", "json", statuses=(1,)), runs=1)
    return total / count


def measure():
    with tempfile.TemporaryDirectory() as scratch:
        texts = [snapshot_text(Path(scratch, str(number)), order) for number, order in enumerate(CHAINS)]
        alike = per_snapshot(Path(scratch, "alike"), texts, 10_000, lambda _: "en")
        unlike = per_snapshot(Path(scratch, "unlike"), texts, 10_000, "l{}".format)
        write_fleet(Path(scratch), (own_settings(number, seed=1) for number in range(1000)))
        audit = command(LASTWORD, "audit", Path(scratch, "fleet"), "--format", "json", statuses=(1,))
        [own_rules] = medians(audit, runs=1)
    yield Figure("each of 10,000 snapshots with 20 chains", alike, "ms", at_most=20)
    yield Figure("the same, if each has a setting of its own", unlike, "ms", at_most=20)
    yield Figure(
        "each of 1,000 snapshots with rules and hooks of their own", own_rules / 1000, "ms", at_most=10
    )
