"""pi and Codex write `_` for each `-` in the name of an MCP server or tool. Claude Code does not."""

import re
from functools import lru_cache

from authz.policy import Policies
from chain.trace import Call


def as_policies_spell(call: Call, policies: Policies) -> tuple[Call, Call]:
    """The call with the hyphens that policies have in those names. They may have two spellings of one."""
    if not call.tool.startswith("mcp__"):
        return call, call
    parts = [_spellings(policies).get(part, [part]) for part in call.tool.split("__")]
    first, last = ("__".join(each[end] for each in parts) for end in (0, -1))
    return call._replace(tool=first), call._replace(tool=last)


@lru_cache(maxsize=16)
def _spellings(policies: Policies) -> dict[str, list[str]]:
    bodies = (entry.policy.text.partition("forbid")[2] or entry.policy.text for entry in policies.in_force)
    quoted = {
        part for body in bodies for text in re.findall(r'"([\w-]+)"', body) for part in text.split("__")
    }
    spellings: dict[str, list[str]] = {}
    for part in sorted(quoted):
        spellings.setdefault(part.replace("-", "_"), []).append(part)
    return spellings
