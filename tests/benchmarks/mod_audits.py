"""The audits of mods, on machines with 50 of them."""

import tempfile
from pathlib import Path

from authz.analysis.audit.context import Context
from authz.analysis.audit.registry import run_audits
from chain.live.scenario import lay_out, machine_for
from tests.benchmarks.harness import Figure, medians
from tests.support.scenarios import mod

AUDITS = "deny-overridable guard-bypassed guard-fails-open mod-capability ask-auto-answered double-prompt"
WATCHER = "on('tool.check', async ($, e, next) => { const r = await next(e); $.ui.log('seenN'); return r })"
GUARD = """on('tool.check', {tool: 'Bash'}, ($, e, next) =>
  /riskN/.test(e.input.command) ? {decision: 'deny'} : next(e))"""
APPROVER = """on('tool.check', {tool: 'Bash'}, ($, e, next) =>
  e.input.command.startsWith('safeN') ? {decision: 'allow'} : next(e))"""
MIXES = {
    "2 approvers, 8 guards and 40 watchers": [APPROVER] * 2 + [GUARD] * 8 + [WATCHER] * 40,
    "25 approvers and 25 guards": [APPROVER] * 25 + [GUARD] * 25,
}


def auditing(bodies, root):
    scenario = {
        "mods": {f"mod{at}": mod(body.replace("N", f"-{at}-")) for at, body in enumerate(bodies)},
        "user": {"permissions": {"deny": [f"Bash(danger{at} *)" for at in range(20)]}},
    }
    lay_out(scenario, root)

    def job():
        with Context(machine_for(scenario, root)) as context:
            return run_audits(context, *AUDITS.split())

    return job


def measure():
    for name, bodies in MIXES.items():
        with tempfile.TemporaryDirectory() as folder:
            [taken] = medians(auditing(bodies, Path(folder)), runs=3)
        yield Figure(f"the mod audits on {name}", taken, "ms")
