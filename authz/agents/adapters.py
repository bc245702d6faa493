"""The agents that lastword serves beside Claude Code."""

from authz.agents.adapter import Adapter
from authz.agents.codex.adapter import Codex
from authz.agents.pi.adapter import Pi
from chain.trace import Call, Trace

ADAPTERS: dict[str, Adapter] = {adapter.name: adapter for adapter in (Pi(), Codex())}


def trace_of(agent: str, call: Call) -> Trace:
    """A call in one of these agents, whose own rules and hooks lastword does not model."""
    return Trace(call, call, "pending", approver="person" if ADAPTERS[agent].can_ask else "none")
