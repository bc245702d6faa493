"""The syntax of one permission rule: `Tool` or `Tool(specifier)`."""

import re
from typing import NamedTuple

from chain.tools import ALIASES, MAIN_FIELDS

_PARAMETER = re.compile(r"\s*([A-Za-z_]\w*)\s*:(.*)", re.DOTALL)
_ESCAPED = re.compile(r"\\([()\\])")


class ParsedRule(NamedTuple):
    """A parsed rule. `specifier` is None if the rule covers every use of the tool."""

    tool: str
    specifier: str | None

    @property
    def parameter(self) -> tuple[str, str] | None:
        """The input field and the pattern of a rule shaped like `Tool(field:pattern)`."""
        found = _PARAMETER.fullmatch(self.specifier or "")
        if found is None or found[1] == MAIN_FIELDS.get(self.tool):
            return None
        return found[1], found[2].strip()


def parse_rule(text: str) -> ParsedRule:
    """Parse a rule. Text that is not shaped like one is read as a tool name, and so matches nothing."""
    tool, opened, rest = text.partition("(")
    if not (tool and opened and rest.endswith(")")):
        return ParsedRule(ALIASES.get(text, text), None)
    inside = rest[:-1]
    if "\\" in inside:
        inside = _ESCAPED.sub(r"\1", inside)
    return ParsedRule(ALIASES.get(tool, tool), None if inside in ("", "*") else inside)


def why_skipped(text: str, form: ParsedRule, decision: str) -> str | None:
    """Why Claude Code drops this rule when it reads the settings, if it does."""
    tool, specifier = form
    if not text.strip():
        return "it is empty"
    if "(" in tool or ")" in tool:
        return "it must have the form `Tool` or `Tool(specifier)`"
    if text.endswith("()"):
        return "its parentheses are empty"
    if "*" in tool and decision == "allow" and not re.match(r"mcp__[^*]+?__", tool):
        return "an allow rule takes `*` in a tool's name only after `mcp__server__`"
    if tool.startswith("mcp__"):
        is_parameter = decision != "allow" and form.parameter
        return "an MCP rule takes no such specifier" if "(" in text and not is_parameter else None
    if tool[0].islower() and "_" not in tool:
        return "a tool's name starts with a capital letter"
    if specifier is None:
        return None
    if tool == "Bash" and specifier == ":*":
        return "no command stands before `:*`"
    if tool == "WebFetch" and ("://" in specifier or not form.parameter):
        return "a WebFetch rule takes `domain:` and a host name"
    if tool in ("Read", "Edit") and ":*" in specifier and not form.parameter:
        return "`:*` is for Bash rules; a path takes `*` or `**`"
    return None
