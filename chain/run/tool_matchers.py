"""Which tools a hook's matcher admits, as far as its source shows."""

from chain.mods.hooks import Regex
from chain.mods.source import HookSource
from chain.run.matching import matcher_fits
from chain.tools import BUILT_IN


def named_tools(hook: HookSource) -> list[str]:
    """The tools that the matcher gives by their exact name."""
    return [tool for tool in _tool_matchers(hook) if isinstance(tool, str)]


def matches_tool(hook: HookSource, tool: str) -> bool:
    """A matcher that is known only at run time counts as matching every tool."""
    return any(not isinstance(one, str | Regex) or matcher_fits(one, tool) for one in _tool_matchers(hook))


def share_a_tool(one: HookSource, other: HookSource) -> bool:
    tools = (*named_tools(one), *named_tools(other), *BUILT_IN, "mcp__server__tool")
    return any(matches_tool(one, tool) and matches_tool(other, tool) for tool in tools)


def _tool_matchers(hook: HookSource) -> list[object]:
    named = hook.matcher.get("tool") if isinstance(hook.matcher, dict) else None
    return named if isinstance(named, list) else [named]
