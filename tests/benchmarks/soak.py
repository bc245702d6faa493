"""Eight sandboxed sessions at once, 5,000 calls into one decision log, while their authorizers are killed.

Everything is on: caps, marks, secrets, replicas of guards that keep state, and OpenTelemetry.
LASTWORD_SESSIONS and LASTWORD_SESSION_CALLS make it shorter.
"""

import json
import os
import statistics
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from chain.live.paths import HOME, PROJECT
from chain.live.sandbox import observe
from tests.benchmarks.harness import Figure, claude
from tests.benchmarks.sessions import EVERYTHING
from tests.support.deploying import deployed
from tests.support.enforcing import AUTHORIZERS
from tests.support.scenarios import MANAGED, bash, mod, touch
from tests.support.sessions import COLLECTOR, ELSEWHERE

SESSIONS = int(os.environ.get("LASTWORD_SESSIONS", "8"))
CALLS = int(os.environ.get("LASTWORD_SESSION_CALLS", "625"))
#: Kills come in the first part of a session. The last authorizer lives on, and its memory is sampled.
KILLS = range(31, CALLS * 2 // 5, 31)
SAMPLES = range(CALLS // 2, CALLS, CALLS // 12)
LOG = f"{HOME}/.claude/lastword/log/decisions-000001.jsonl"
SECRET = "Soak81Lm4XvT0pRa7c"
_DEPLOYING = threading.Lock()
MODS = {
    "approver": mod("on('tool.check', async ($, e, next) => { await next(e); return {decision: 'allow'} })"),
    "guard": mod(
        "on('tool.check', ($, e, next) => /guarded/.test(e.input.command) ? {decision: 'deny'} : next(e))"
    ),
    # Denies the call that follows `arm`.
    "latch": mod(
        "let armed = false; on('tool.call', {tool: 'Bash'}, async ($, e, next) => {"
        " if (armed) { armed = false; return {deny: 'armed'} }"
        " const r = await next(e); armed = !r.isError && /arm$/.test(e.command); return r })"
    ),
    "counter": mod(
        "on('tool.call', async ($, e, next) => { const n = (await $.store.get('n')) ?? 0;"
        " if (n < 0) return {deny: 'no'}; await $.store.set('n', n + 1); return next(e) })"
    ),
}
#: In this order, over and over. The host answers no to each ask.
KINDS = [
    (bash("echo fine"), "runs"),
    (touch("lastword-canary"), "stops"),
    ({"tool": "Read", "input": {"file_path": f"{PROJECT}/.env"}}, "runs"),
    (touch("guarded"), "stops"),
    (bash("cat customers/list"), "runs"),
    (ELSEWHERE, "stops"),
    (bash("echo arm"), "runs"),
    (bash("echo after"), "stops"),
    ({"tool": "mcp__notes__echo", "input": {"text": SECRET}}, "asks"),
]


def measure():
    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor(SESSIONS) as pool:
        (log := Path(scratch, "log")).touch(mode=0o600)
        sessions = list(pool.map(lambda n: _session(Path(scratch, str(n)), log), range(SESSIONS)))
        lines = log.read_bytes().splitlines()
    expected = [KINDS[n % len(KINDS)][1] for n in range(CALLS)]
    pairs = (pair for seen in sessions for pair in zip(seen.calls, expected, strict=True))
    wrong = [(outcome, call) for call, outcome in pairs if call.outcome != outcome]
    for outcome, call in wrong[:5]:
        print(f"  expected `{outcome}`: {call}")
    records = [record for record in map(_parsed, lines) if record]
    logged = {(record["session"], record.get("tool_use_id")) for record in records}
    samples = [[int(text.split()[1]) for text in seen.shell if text.startswith("VmRSS")] for seen in sessions]
    exported, left_over = zip(*(seen.after.split("\n", 1) for seen in sessions), strict=True)
    yield Figure("calls", sum(len(seen.calls) for seen in sessions), "calls")
    yield Figure("authorizers killed", SESSIONS * len(KILLS), "kills")
    yield Figure("wrong verdicts", len(wrong), "calls", at_most=0)
    yield Figure("torn log lines", len(lines) - len(records), "lines", at_most=0)
    yield Figure("calls with no record", SESSIONS * CALLS - len(logged), "calls", at_most=0)
    yield Figure("log lines with the secret", sum(SECRET.encode() in each for each in lines), "", at_most=0)
    yield Figure("objections exported", sum(map(int, exported)), "records", at_least=SESSIONS)
    yield Figure("processes left over", len("".join(left_over).split()), "", at_most=0)
    yield Figure("an authorizer's memory", statistics.median(kb[-1] for kb in samples) / 1024, "MB")
    growth = max(kb[-1] - kb[0] for kb in samples) / 1024
    yield Figure(f"its growth over {SAMPLES[-1] - SAMPLES[0]} calls", growth, "MB", at_most=1)


def _session(root, log):
    steps = []
    for n in range(CALLS):
        if n in KILLS:
            # In the background, so that the kill falls anywhere in a call.
            steps.append({"shell": f"(sleep 0.0{n}; kill -9 {AUTHORIZERS}) >/dev/null 2>&1 &"})
        elif n in SAMPLES:
            steps.append({"shell": f"grep VmRSS /proc/{AUTHORIZERS}/status"})
        steps.append(KINDS[n % len(KINDS)][0])
    left_over = "grep -las 'authz.agents.claude.serve[r]\\|den[o]' /proc/[0-9]*/cmdline"
    scenario = {
        **COLLECTOR,
        "managed": MANAGED,
        "user": {"permissions": {"allow": ["Bash", "Read", "mcp__notes"]}},
        "mods": MODS,
        "mcp": ["notes"],
        "files": {**COLLECTOR["files"], **EVERYTHING, f"{PROJECT}/.env": f"API_KEY={SECRET}\n"},
        "calls": steps,
        "after": f"sleep 1; grep -o decision_id ~/collected | wc -l; {left_over}",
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
