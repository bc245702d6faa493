"""What lastword does on one machine for the agents other than Claude Code."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress

from authz.agents.adapter import Adapter
from authz.agents.adapters import ADAPTERS
from authz.agents.claude.config import Config
from authz.analysis.audit.deployment import Served, State
from authz.deploy import agents
from authz.deploy.target import Target
from chain.errors import InputError
from chain.machine import Machine


def other_agents(machine: Machine) -> tuple[Served, ...]:
    """Those that have a deployment, even one that no longer works."""
    return () if machine.is_empty else tuple(_served(machine))


def _served(machine: Machine) -> Iterator[Served]:
    for name, adapter in ADAPTERS.items():
        if name in agents.deployed(target := Target(machine, adapter.scope)):
            config = agents.config_of(target, name) or Config()
            refusals = (each.message for each in adapter.caveats(machine, config) if each.refuses)
            is_broken = any(agents.problems(target, name)) or any(refusals)
            state: State = "broken" if is_broken else "observing" if config.observe else "enforcing"
            yield Served(name, state, config.baseline, _own_settings(adapter, machine))


def _own_settings(adapter: Adapter, machine: Machine) -> str:
    text = (machine.files.read(adapter.settings_file(machine)) or b"").decode(errors="replace")
    with suppress(InputError):
        text = adapter.unhooked(text) or ""
    return hashlib.sha256(text.encode()).hexdigest()[:16]
