"""Scenarios under a deployed seat, and what `lastword check` predicts for them."""

import json

from authz.analysis.check.checker import Checker
from chain.live.scenario import machine_for
from chain.trace import Call

POLICIES = "/etc/claude-code/lastword/policies"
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


def policy(name, scope, condition="true", ask=False):
    text = f'@id("{name}") @reason("Not here.") {"@ask" * ask} forbid ({scope}) when {{ {condition} }};'
    return {f"{POLICIES}/{name}.cedar": text}


def asking_about(word):
    run = 'principal, action == Action::"run", resource'
    return policy("careful", run, f'resource.operands.contains("{word}")', ask=True)


def hook_printing(event, output):
    text = json.dumps({"hookSpecificOutput": {"hookEventName": event, **output}})
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": f"echo '{text}'"}]}]}}
