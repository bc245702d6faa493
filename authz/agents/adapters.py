"""The agents that lastword serves beside Claude Code."""

from authz.agents.adapter import Adapter
from authz.agents.codex.adapter import Codex
from authz.agents.mcp_names import as_policies_spell
from authz.agents.pi.adapter import Pi
from authz.policy import Policies
from chain.trace import Call, Trace

ADAPTERS: dict[str, Adapter] = {adapter.name: adapter for adapter in (Pi(), Codex())}


def trace_of(agent: str, call: Call, policies: Policies) -> Trace:
    """A call in one of these agents, whose own rules and hooks lastword does not model."""
    return Trace(
        *as_policies_spell(call, policies),
        "pending",
        approver="person" if ADAPTERS[agent].can_ask else "none",
    )
