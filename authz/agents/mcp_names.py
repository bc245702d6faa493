"""pi and Codex write `_` for each `-` in the name of an MCP server or tool. Claude Code does not."""

import re
from functools import lru_cache

from authz.policy import Policies
from chain.trace import Call


def as_policies_spell(call: Call, policies: Policies) -> Call:
    """The call with the hyphens that a policy has in those names, so that one policy serves every agent."""
    if not call.tool.startswith("mcp__"):
        return call
    spellings = _spellings(policies)
    return call._replace(tool="__".join(spellings.get(part, part) for part in call.tool.split("__")))


@lru_cache(maxsize=16)
def _spellings(policies: Policies) -> dict[str, str]:
    bodies = (entry.policy.text.partition("forbid")[2] or entry.policy.text for entry in policies.in_force)
    quoted = {
        part for body in bodies for text in re.findall(r'"([\w-]+)"', body) for part in text.split("__")
    }
    return {part.replace("-", "_"): part for part in sorted(quoted)}
