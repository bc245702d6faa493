"""The time that lastword adds to a call in pi and in Codex, beside a bash-and-jq hook in the same agent."""

import statistics
import tempfile
from itertools import pairwise
from pathlib import Path

from authz.agents.codex.requirements import with_hook
from chain.live.paths import HOME
from tests.benchmarks.enforce import CALLS, JQ_HOOK, ROUNDS, WARM_UP
from tests.benchmarks.harness import Figure
from tests.support.agents import machine, session, shell

HOOKED = {
    "codex": {"/etc/codex/requirements.toml": with_hook("", f"{HOME}/hook", observe=False)},
    "pi": {
        f"{HOME}/.pi/agent/extensions/hook.js": f"""import {{ spawnSync }} from 'node:child_process'
        const run = (tool_input) => spawnSync('{HOME}/hook', {{ input: JSON.stringify({{ tool_input }}) }})
        export default (pi) => pi.on('tool_call', ({{ input }}) => ({{ block: run(input).status !== 0 }}))"""
    },
}


def measure():
    for agent, hooked in HOOKED.items():
        setups = [({}, None), ({}, []), ({**hooked, f"{HOME}/hook": JQ_HOOK}, None)]
        rounds = [[_call_ms(agent, *setup) for setup in setups] for _ in range(ROUNDS)]
        ours, hook = (statistics.median(times[n] - times[0] for times in rounds) for n in (1, 2))
        yield Figure(f"{agent}: added by lastword", ours, "ms")
        yield Figure(f"{agent}: added by a bash-and-jq hook", hook, "ms")
        yield Figure(f"{agent}: lastword / bash and jq", ours / hook, "x", at_most=1)


def _call_ms(agent, files, options):
    commands = [f"echo {n} | tr 0-9 a-j && pwd" for n in range(WARM_UP + CALLS)]
    with tempfile.TemporaryDirectory() as root:
        machine(Path(root), agent, files, options)
        # The last call shows that each was really deciding. The shell exits before it comes to the push.
        seen = session(
            Path(root), agent, shell(agent, *commands, "touch a; exit 0; git push --force origin main")
        )
    if ("a" in seen.made) == bool(files or options is not None) or "/home/dev/project" not in seen.told[-2]:
        raise RuntimeError(f"{agent} did not decide as it should: {seen.told[-2:]}")
    return statistics.median(after - before for before, after in pairwise(seen.times[WARM_UP:-1])) * 1e3
