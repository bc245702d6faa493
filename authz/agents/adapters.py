"""The agents that lastword serves beside Claude Code."""

from authz.agents import CANNOT_ASK
from authz.agents.adapter import Adapter
from authz.agents.codex.adapter import Codex
from authz.agents.pi.adapter import Pi
from authz.agents.readings import verdict_on
from authz.decision import Verdict
from authz.policy import Policies, SessionFacts
from chain.trace import Call, Trace

ADAPTERS: dict[str, Adapter] = {adapter.name: adapter for adapter in (Pi(), Codex())}


def verdict_in(agent: str, call: Call, policies: Policies, facts: SessionFacts) -> tuple[Trace, Verdict]:
    """What a live session of one of these agents would get for a call, given under the common names."""
    readings = [call, *ADAPTERS[agent].other_readings(call, policies.agent, facts.cwd)]
    return verdict_on(readings, policies, facts, can_ask=agent not in CANNOT_ASK)
