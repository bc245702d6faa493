"""Scenarios under a deployed seat, and what `lastword check` predicts for them."""

from authz.analysis.check.checker import Checker
from chain.live.scenario import machine_for
from chain.trace import Call

#: Shell words that give the process ids of the sandbox's authorizers.
AUTHORIZERS = "$(grep -las 'authz.agents.claude.serve[r]' /proc/[0-9]*/cmdline | cut -d/ -f3)"


def scope_of(scenario):
    """The options with which `deploy` suits the scenario's machine."""
    return [] if "managed" in scenario else ["--user"]


def reports(scenario, root, **options):
    """What `check` says of each call, on the machine that is laid out under `root`."""
    with Checker(machine_for(scenario, root), run_hooks=True, **options) as checker:
        return [checker.check(Call(call["tool"], call["input"])) for call in scenario["calls"]]


def notices(seen):
    """The lines that mods showed the person."""
    return [message["text"] for message in seen.run.messages if message.get("subtype") == "ui_log"]
