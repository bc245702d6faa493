"""A whole audit of 50 mods beside `claude plugin validate` on each, and reading large settings."""

import json
import tempfile
from pathlib import Path

from chain.live.paths import MOD_FOLDERS
from chain.live.sandbox import observe
from chain.live.scenario import lay_out, machine_for
from chain.settings.layers import load_settings
from tests.benchmarks.harness import LASTWORD, Figure, claude, command, medians
from tests.benchmarks.mod_audits import APPROVER, GUARD, WATCHER
from tests.support.scenarios import enabling, mod

BODIES = [APPROVER] * 2 + [GUARD] * 8 + [WATCHER] * 40
MODS = {f"mod{at}": mod(body.replace("N", f"-{at}-"), "market") for at, body in enumerate(BODIES)}
MACHINE = {
    "mods": MODS,
    "user": enabling("market", *MODS),
    "managed": {"permissions": {"deny": ["Bash(rm -rf *)", "Bash(curl *)", "Read(.env)"]}},
}
#: Prints the milliseconds taken, and nothing if any mod fails to validate.
VALIDATE = f"""start=$(date +%s%N)
for folder in {MOD_FOLDERS["market"]}/mod*; do "$CLAUDE" plugin validate "$folder" >/dev/null || exit; done
echo $(( ($(date +%s%N) - start) / 1000000 ))"""


def measure():
    with tempfile.TemporaryDirectory() as folder:
        lay_out(MACHINE, Path(folder))
        theirs = int(observe({**MACHINE, "after": VALIDATE, "timeout": 600}, claude()).after)
        [ours] = medians(command(LASTWORD, "audit", "--root", folder, statuses=(1,)), runs=5)
    yield Figure("audit, 50 mods", ours, "ms")
    yield Figure("claude plugin validate on the same 50 / audit", theirs / ours, "x", at_least=10)
    with tempfile.TemporaryDirectory() as folder:
        rules = {"permissions": {"deny": [f"Bash(tool{n} *)" for n in range(5000)]}}
        lay_out({"managed": rules}, Path(folder))
        machine, text = machine_for({}, Path(folder)), json.dumps(rules, indent=2)
        floor, read, placed = medians(
            lambda: json.loads(text),
            lambda: load_settings(machine),
            lambda: [rule.place for rule in load_settings(machine).rules],
        )
    yield Figure("json.loads, 5,000 rules", floor, "ms")
    yield Figure("reading settings with 5,000 rules", read, "ms")
    yield Figure("the same, and the line of every rule", placed, "ms")
