"""The time that lastword adds to a tool call on the real binary, beside two kinds of hook.

LASTWORD_SAFETY_NET names the folder of cc-safety-net: `npm install --prefix DIR cc-safety-net`.
"""

import os
import shutil
import statistics
import sys
from pathlib import Path

from chain.live.sandbox import observe
from tests.benchmarks.harness import Figure, claude
from tests.support.deploying import deployed
from tests.support.scenarios import MANAGED, bash

ROUNDS, CALLS, WARM_UP = 5, 80, 20
JQ_HOOK = """#!/bin/bash
command=$(jq -r '.tool_input.command // empty')
if echo "$command" | grep -qE 'rm -rf|git push.*--force'; then echo blocked >&2; exit 2; fi
"""


def measure():
    peer = Path(os.environ.get("LASTWORD_SAFETY_NET", ""), "node_modules/cc-safety-net").resolve()
    if not peer.is_dir() or not (node := shutil.which("node")) or not shutil.which("jq"):
        sys.exit(f"This needs node and jq. {__doc__.splitlines()[-1]}")
    safety_net = f"{node} {peer}/dist/bin/cc-safety-net.js hook --claude-code"
    setups = {
        "nothing": ({}, None),
        "lastword": ({}, deployed()),
        "a bash-and-jq hook": (_hooked("/home/dev/hook"), None),
        "cc-safety-net": (_hooked(safety_net), None),
    }
    # The last call shows that each was really deciding. The shell exits before it comes to the push.
    calls = [bash(f"echo {n} | tr 0-9 a-j && pwd") for n in range(WARM_UP + CALLS)]
    calls.append(bash("exit 0; git push --force origin main"))
    times = {name: [] for name in setups}
    for _ in range(ROUNDS):
        for name, (hooks, prepare) in setups.items():
            scenario = {
                "managed": {**MANAGED, **hooks},
                "user": {"permissions": {"allow": ["Bash"]}},
                "files": {"/home/dev/hook": JQ_HOOK},
                "calls": calls,
                "timeout": 300,
            }
            *timed, last = observe(scenario, claude(), binds=[peer.parent], prepare=prepare).calls
            if any(call.outcome != "runs" for call in timed) or (last.outcome == "runs") != (
                name == "nothing"
            ):
                raise RuntimeError(f"{name} did not decide as expected: {timed[0].text} / {last.text}")
            times[name].append(statistics.median(call.seconds for call in timed[WARM_UP:]) * 1e3)
    base = times.pop("nothing")
    yield Figure("a Bash call with nothing installed", statistics.median(base), "ms")
    added = {
        name: statistics.median(a - b for a, b in zip(ms, base, strict=True)) for name, ms in times.items()
    }
    for name, ms in added.items():
        yield Figure(f"added by {name}", ms, "ms")
    yield Figure(
        "lastword / bash and jq", added["lastword"] / added["a bash-and-jq hook"], "x", at_most=1 / 3
    )
    yield Figure("lastword / cc-safety-net", added["lastword"] / added["cc-safety-net"], "x", at_most=1 / 10)


def _hooked(command):
    return {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command}]}]}}
