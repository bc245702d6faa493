"""Calls that a permission rule is meant to match."""

import re
import shlex

from authz.analysis.search.seeds import Seeds, calls_with
from chain.machine import Machine
from chain.permissions.paths import anchored
from chain.rule_syntax import parse_rule
from chain.settings.documents import Rule
from chain.trace import Call

_WILDCARD = re.compile(r"\*+|\?")
#: File rules also judge these commands.
_IN_THE_SHELL = {"Read": "cat", "Edit": "echo x >"}


def calls_for(rule: Rule, machine: Machine) -> list[Call]:
    """The rule's pattern with its wildcards filled in. A dead rule does not match even these."""
    tool, specifier = parse_rule(rule.text)
    if tool.startswith("mcp__"):
        server, _, name = tool.removeprefix("mcp__").partition("__")
        return [Call(_WILDCARD.sub("x", f"mcp__{server}__{name or 'x'}"), {})]
    pattern = re.sub(r":\*$", " *", specifier or "*")
    if tool in ("Read", "Edit"):
        folder, pattern = anchored(pattern, rule, machine)
        pattern = f"{folder.rstrip('/')}/{pattern.lstrip('/')}"
    text = _WILDCARD.sub("x", pattern)
    if tool == "WebFetch":
        text = f"https://{text.removeprefix('domain:')}/"
    # Write faces the same rules as Edit, and needs no file to be there.
    own = calls_with("Write" if tool == "Edit" else tool, text, Seeds())[-1 if tool == "Agent" else 0]
    if tool in _IN_THE_SHELL:
        return [own, Call("Bash", {"command": f"{_IN_THE_SHELL[tool]} {shlex.quote(text)}"})]
    return [own]
