"""The agents that lastword serves beside Claude Code."""

from authz.agents.adapter import Adapter
from authz.agents.codex.adapter import Codex
from authz.agents.pi.adapter import Pi

ADAPTERS: dict[str, Adapter] = {adapter.name: adapter for adapter in (Pi(), Codex())}
