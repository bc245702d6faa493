"""What lastword adds to a tool call and to a session's start on the real binary, beside three kinds of hook.

LASTWORD_SAFETY_NET names the folder of cc-safety-net: `npm install --prefix DIR cc-safety-net`.
"""

import os
import re
import shutil
import statistics
import sys
from datetime import datetime
from pathlib import Path

from chain.live.sandbox import observe
from tests.benchmarks.harness import Figure, claude
from tests.support.deploying import deployed
from tests.support.enforcing import AUTHORIZERS
from tests.support.scenarios import MANAGED, bash, mod

ROUNDS, CALLS, WARM_UP = int(os.environ.get("LASTWORD_ROUNDS", "5")), 80, 20
JQ_HOOK = """#!/bin/bash
command=$(jq -r '.tool_input.command // empty')
if echo "$command" | grep -qE 'rm -rf|git push.*--force'; then echo blocked >&2; exit 2; fi
"""
#: Six guards, of which five need a replica on every call, two watchers and two approvers.
TEN_MODS = [
    "on('tool.check', async ($, e, next) => { const r = await next(e);"
    " return r.decision === 'ask' ? {decision: 'allow'} : r })",
    "on('tool.check', {tool: 'Read'}, () => ({decision: 'allow'}))",
    "on('tool.check', ($, e, next) => /publish/.test(e.input.command) ? {decision: 'deny'} : next(e))",
    *["on('tool.call', {tool: 'Bash'}, ($, e, next) => /secret/.test(e.command) ? {deny: 'no'} : next(e))"]
    * 3,
    "on('tool.call', async ($, e, next) => await $.store.get('locked') ? {deny: 'no'} : next(e))",
    "let n = 0; on('tool.call', async ($, e, next) => { if (n > 2) return {deny: 'no'};"
    " const r = await next(e); n = r.isError ? n + 1 : 0; return r })",
    *["let n = 0; on('tool.call', ($, e, next) => { n += 1; return next(e) })"] * 2,
]
#: Shell that prints the resident kilobytes of the authorizer and of its children.
MEMORY = f"p={AUTHORIZERS}; for q in $p $(cat /proc/$p/task/*/children); do grep VmRSS /proc/$q/status; done"


def measure():
    peer = Path(os.environ.get("LASTWORD_SAFETY_NET", ""), "node_modules/cc-safety-net").resolve()
    if not peer.is_dir() or not (node := shutil.which("node")) or not shutil.which("jq"):
        sys.exit(f"This needs node and jq. {__doc__.splitlines()[-1]}")
    safety_net = f"{Path(node).resolve()} {peer}/dist/bin/cc-safety-net.js hook --claude-code"
    mods = {f"mod{number}": mod(body) for number, body in enumerate(TEN_MODS)}
    setups = {
        "nothing": ({}, {}, None),
        "lastword": ({}, {}, deployed()),
        "an empty hook": (_hooked("/home/dev/empty", args=[]), {}, None),
        "a bash-and-jq hook": (_hooked("/home/dev/hook"), {}, None),
        "cc-safety-net": (_hooked(safety_net), {}, None),
        "ten mods": ({}, mods, None),
        "lastword beside ten mods": ({}, mods, deployed()),
    }
    times, starts, memory = {name: [] for name in setups}, {name: [] for name in setups}, {}
    for _ in range(ROUNDS):
        for name, setup in setups.items():
            ms, start, memory[name] = _session(
                name, *setup, binds=[peer.parent, Path(node).resolve().parents[1]]
            )
            times[name].append(ms)
            starts[name].append(start)
    yield Figure("a Bash call with nothing installed", statistics.median(times["nothing"]), "ms")
    added = {}
    for name in list(setups)[1:]:
        added[name] = _added(times, name)
        yield Figure(f"added by {name}", added[name], "ms")
    hook = added["a bash-and-jq hook"]
    yield Figure("lastword / bash and jq", added["lastword"] / hook, "x", at_most=0.5)
    yield Figure(
        "lastword beside ten mods / bash and jq", added["lastword beside ten mods"] / hook, "x", at_most=1
    )
    yield Figure("lastword / an empty hook", added["lastword"] / added["an empty hook"], "x", at_most=2)
    yield Figure("lastword / cc-safety-net", added["lastword"] / added["cc-safety-net"], "x")
    yield Figure(
        "to the end of the first call, with nothing installed", statistics.median(starts["nothing"]), "ms"
    )
    for name in ("lastword", "lastword beside ten mods"):
        yield Figure(f"added to that by {name}", _added(starts, name), "ms")
    yield Figure("the authorizer's memory", memory["lastword"], "MB")
    yield Figure("the same with Deno, beside ten mods", memory["lastword beside ten mods"], "MB", at_most=120)


def _added(times, name):
    base = times["ten mods" if "beside" in name else "nothing"]
    return statistics.median(a - b for a, b in zip(times[name], base, strict=True))


def _session(name, hooks, mods, prepare, binds):
    """The median milliseconds of a call, those of the session's start, and lastword's megabytes."""
    calls = [bash(f"echo {n} | tr 0-9 a-j && pwd") for n in range(WARM_UP + CALLS)]
    # The last call shows that each was really deciding. The shell exits before it comes to the push.
    calls += [*[{"shell": MEMORY}] * bool(prepare), bash("exit 0; git push --force origin main")]
    scenario = {
        "managed": {**MANAGED, **hooks},
        "user": {"permissions": {"allow": ["Bash"]}},
        "mods": mods,
        "files": {"/home/dev/hook": JQ_HOOK, "/home/dev/empty": "#!/bin/sh\n"},
        "calls": calls,
        "timeout": 300,
    }
    seen = observe(scenario, claude(), binds=binds, prepare=prepare)
    *timed, last = seen.calls
    decides = bool(hooks or prepare) and "empty" not in name
    if any(call.outcome != "runs" for call in timed) or (last.outcome == "runs") == decides:
        raise RuntimeError(f"{name} did not decide as expected: {timed[0].text} / {last.text}")
    kilobytes = sum(int(word) for output in seen.shell for word in output.split() if word.isdigit())
    return statistics.median(call.seconds for call in timed[WARM_UP:]) * 1e3, _start(seen), kilobytes / 1024


def _start(seen):
    """From the debug log's first line to the end of the first call, which start-up work may delay."""
    first, last = (re.search(rf"(?m)^(\S+Z) .*{text}", seen.debug_log) for text in ("", "tool_dispatch_end"))
    return (datetime.fromisoformat(last[1]) - datetime.fromisoformat(first[1])).total_seconds() * 1e3


def _hooked(command, **more):
    return {"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": command, **more}]}]}}
