"""Eight sandboxed sessions at once, 5,000 calls into one decision log, while their authorizers are killed."""

import json
import statistics
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chain.live.paths import HOME
from chain.live.sandbox import observe
from tests.benchmarks.harness import Figure, claude
from tests.support.deploying import deployed
from tests.support.enforcing import AUTHORIZERS
from tests.support.scenarios import MANAGED, bash, mod, touch

SESSIONS, CALLS = 8, 625
#: Kills come in the first part of a session. The last authorizer lives on, and its memory is sampled.
KILLS_UNTIL, KILL_EVERY, SAMPLE_EVERY = 250, 31, 50
LOG = f"{HOME}/.claude/lastword/log/decisions-000001.jsonl"
_DEPLOYING = threading.Lock()
MODS = {
    "approver": mod("on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"),
    "guard": mod(
        "on('tool.check', ($, e, next) => /guarded/.test(e.input.command) ? {decision: 'deny'} : next(e))"
    ),
}
KINDS = [
    (bash("echo fine"), "runs"),
    (touch("lastword-canary"), "stops"),
    ({"tool": "Read", "input": {"file_path": "/etc/hosts"}}, "runs"),
    (touch("guarded"), "stops"),
]


def measure():
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(SESSIONS) as pool:
        (log := Path(scratch, "log")).touch(mode=0o600)
        sessions = list(pool.map(lambda n: _session(Path(scratch, str(n)), log), range(SESSIONS)))
        lines = log.read_bytes().splitlines()
    expected = [KINDS[n % len(KINDS)][1] for n in range(CALLS)]
    wrong = sum(a != b for seen in sessions for a, b in zip(seen.outcomes, expected, strict=True))
    records = [record for record in map(_parsed, lines) if record]
    logged = {(record["session"], record["tool_use_id"]) for record in records}
    samples = [[int(text.split()[1]) for text in seen.shell if text.startswith("VmRSS")] for seen in sessions]
    yield Figure("calls", sum(len(seen.calls) for seen in sessions), "calls")
    yield Figure("authorizers killed", SESSIONS * len(range(KILL_EVERY, KILLS_UNTIL, KILL_EVERY)), "kills")
    yield Figure("wrong verdicts", wrong, "calls", at_most=0)
    yield Figure("torn log lines", len(lines) - len(records), "lines", at_most=0)
    yield Figure("calls with no record", SESSIONS * CALLS - len(logged), "calls", at_most=0)
    yield Figure("processes left over", sum(len(seen.after.split()) for seen in sessions), "", at_most=0)
    yield Figure("an authorizer's memory", statistics.median(kb[-1] for kb in samples) / 1024, "MB")
    yield Figure("its growth over 300 calls", max(kb[-1] - kb[0] for kb in samples) / 1024, "MB", at_most=1)


def _session(root, log):
    steps = []
    for n in range(CALLS):
        if 0 < n < KILLS_UNTIL and n % KILL_EVERY == 0:
            # In the background, so that the kill falls anywhere in a call.
            steps.append({"shell": f"(sleep 0.0{n}; kill -9 {AUTHORIZERS}) >/dev/null 2>&1 &"})
        elif n > KILLS_UNTIL and n % SAMPLE_EVERY == 0:
            steps.append({"shell": f"grep VmRSS /proc/{AUTHORIZERS}/status"})
        steps.append(KINDS[n % len(KINDS)][0])
    scenario = {
        "managed": MANAGED,
        "user": {"permissions": {"allow": ["Bash", "Read"]}},
        "mods": MODS,
        "calls": steps,
        "after": f"sleep 1; echo {AUTHORIZERS}",
        "timeout": 1800,
    }

    def prepare(root):
        # `deployed` redirects this process's output, so two must not overlap.
        with _DEPLOYING:
            deployed()(root)
        (shared := root / LOG.lstrip("/")).parent.mkdir(mode=0o700, parents=True)
        shared.hardlink_to(log)

    root.mkdir()
    return observe(scenario, claude(), root=root, prepare=prepare)


def _parsed(line):
    try:
        return json.loads(line)
    except ValueError:
        return None
