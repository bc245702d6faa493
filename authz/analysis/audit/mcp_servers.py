"""The MCP servers that a user and a project have added, which a snapshot holds only as a digest."""

import hashlib
import json
from contextlib import suppress

from authz.log.records import object_in
from authz.secrets import masked
from chain.errors import InputError
from chain.jsontext import lookup
from chain.machine import Machine
from chain.trace import Json


def servers_digest(machine: Machine) -> str:
    """Secrets are left out, so that none can be guessed from it."""
    folder = machine.config_dir if machine.env.get("CLAUDE_CONFIG_DIR") else machine.home
    own, shared = _read(machine, f"{folder}/.claude.json"), _read(machine, f"{machine.project}/.mcp.json")
    holders = (own, lookup(own, "projects", machine.project), shared)
    servers = [lookup(each, "mcpServers") or {} for each in holders]
    return hashlib.sha256(json.dumps(masked(servers), sort_keys=True).encode()).hexdigest()[:16]


def _read(machine: Machine, path: str) -> Json:
    with suppress(OSError, InputError):
        return object_in(machine.files.read(path) or b"")
    return None
