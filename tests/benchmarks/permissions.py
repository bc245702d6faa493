"""The cost of Claude Code's own verdict, under a few rules and under 5,000."""

import tempfile
from pathlib import Path

from chain.permissions import Permissions
from chain.settings.layers import load_settings
from tests.benchmarks.harness import Figure, medians
from tests.support.permissions import as_call, fetch, machine_of, read, rules, write

CALLS = [
    *map(as_call, ("git status", "npm test 2>&1 | tail -5", "git add . && git commit -m 'Fix it'")),
    *map(as_call, ("grep -rn TODO src", "sudo tool7 --force", "cat a.txt", "cd sub && ls -la")),
    *(read("src/a.py"), write("src/new.py"), fetch("https://docs.a.example/page")),
]
ROUNDS = 50


def policy(count):
    kinds = (
        "Bash(tool{} *)",
        "Bash(* --flag{} *)",
        "Read(**/*.ext{})",
        "Edit(dir{}/**)",
        "WebFetch(domain:h{}.example)",
    )
    written = [kinds[n % len(kinds)].format(n) for n in range(count)]
    return rules("managed", deny=written[0::3], ask=written[1::3], allow=written[2::3])


def jobs(root, count):
    machine = machine_of(policy(count), root)
    settings = load_settings(machine)
    warm = Permissions(machine, settings)
    return (
        lambda: Permissions(machine, settings).check(CALLS[0]),
        lambda: [warm.check(call) for _ in range(ROUNDS) for call in CALLS],
    )


def measure():
    with tempfile.TemporaryDirectory() as folder:
        _, few, first, many = medians(*jobs(Path(folder, "few"), 30), *jobs(Path(folder, "many"), 5000))
    checks = ROUNDS * len(CALLS)
    yield Figure("a permission check, 30 rules", few / checks, "ms", at_most=0.3)
    yield Figure("a permission check, 5,000 rules", many / checks, "ms", at_most=0.3)
    yield Figure("indexing 5,000 rules and the first check", first, "ms")
