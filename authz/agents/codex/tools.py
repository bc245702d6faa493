"""Codex's tools under their common names. Its hook already calls the shell `Bash`."""

from collections.abc import Mapping

from authz.agents.adapter import Renaming, renamed
from chain.shell.patches import path_of
from chain.trace import Call, Json

_TOOLS = {
    "view_image": Renaming("Read", {"path": "file_path"}),
    "spawn_agent": Renaming("Agent", {"message": "prompt", "agent_type": "subagent_type"}),
}


def call_of(tool: str, fields: Json) -> Call:
    """A tool may take plain text."""
    fields = fields if isinstance(fields, Mapping) else {"input": fields}
    # The hook joins a namespace, which a setting can rename, to the name: `collaborationspawn_agent`.
    if tool.endswith("spawn_agent") and not tool.startswith("mcp__"):
        tool = "spawn_agent"
    if tool == "view_image" and isinstance(path := fields.get("path"), str):
        fields = {**fields, "path": path_of(path)}
    return renamed(_TOOLS, tool, fields)
