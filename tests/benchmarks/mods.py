"""The host: starting, a pass through a hook, a fresh instance, and many mods."""

import tempfile
from pathlib import Path

from chain.mods.host import Host
from tests.benchmarks.harness import Figure, medians
from tests.support.hosted import CALL, Beneath, Rig

PASSES = 1000


def guard(number):
    return {
        "hooks/register.ts": """
            import type { Register } from 'claude-code'
            import { isRisky } from './risk'
            export const register: Register = on => {
              on('tool.call', async ($, e, next) => isRisky(e.command) ? { deny: 'risky' } : next(e))
            }""",
        "hooks/risk.ts": f"export const isRisky = (command: string): boolean => /risk{number}/.test(command)",
    }


def loading(plugins):
    def job():
        with Host() as host:
            return [host.load(plugin) for plugin in plugins]

    return job


def measure():
    with tempfile.TemporaryDirectory() as folder, Host() as host:
        rig = Rig(host, Path(folder))
        plugins = [rig.plugin(guard(number), name=f"guard{number}") for number in range(500)]
        handler, api = host.load(plugins[0])[0].handler, rig.api(plugins[0])
        cold, fresh, passes = medians(
            loading(plugins[:5]),
            lambda: host.load(plugins[0]),
            lambda: [handler(api, CALL, Beneath()) for _ in range(PASSES)],
        )
        fifty, all_of_them = medians(loading(plugins[:50]), loading(plugins), runs=3)
    yield Figure("five TypeScript mods from a cold start", cold, "ms")
    yield Figure("a fresh instance of a loaded mod", fresh, "ms")
    yield Figure("a pass through one JavaScript hook", passes / PASSES * 1e3, "us")
    yield Figure("loading 500 mods", all_of_them, "ms")
    yield Figure("loading 500 mods, against 50", all_of_them / fifty, "x", at_most=12)
