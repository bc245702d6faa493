"""The rules in force, sorted for look-up by tool."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from chain.permissions.wildcards import SubstringIndex, fits
from chain.rule_syntax import parse_rule, why_skipped
from chain.settings.documents import Rule, RuleDecision
from chain.trace import Call
from chain.versions import Since, Version

#: The decisions whose rules restrict a call, strictest first.
OBJECTIONS: tuple[RuleDecision, ...] = ("deny", "ask")

RuleWithSpecifier = tuple[str, Rule]


class Rulebook:
    """Matches rules on a tool's name and parameters. Each tool matches its own specifiers."""

    def __init__(self, rules: Iterable[Rule], version: Version) -> None:
        self._version = version
        self._named: dict[tuple[RuleDecision, str], Rule] = {}
        self._specified: defaultdict[tuple[RuleDecision, str], list[RuleWithSpecifier]] = defaultdict(list)
        self._parameters: defaultdict[tuple[str, str], list[tuple[list[str], Rule]]] = defaultdict(list)
        self._by_tool: dict[tuple[RuleDecision, str], Rule | None] = {}
        globs: list[tuple[list[str], Rule]] = []
        for rule in rules:
            form = parse_rule(rule.text)
            if why_skipped(rule.text, form, rule.decision):
                continue
            if form.specifier is not None:
                self._specified[rule.decision, form.tool].append((form.specifier, rule))
                if rule.decision != "allow" and (parameter := form.parameter):
                    self._parameters[form.tool, parameter[0]].append((parameter[1].split("*"), rule))
            elif "*" in form.tool:
                globs.append((form.tool.split("*"), rule))
            else:
                self._named.setdefault((rule.decision, form.tool), rule)
        self._globs = SubstringIndex((max(pieces, key=len), (pieces, rule)) for pieces, rule in globs)

    def for_tool(self, decision: RuleDecision, tool: str) -> Rule | None:
        """A rule that covers every use of `tool`: by its name, its MCP server's, or a glob."""
        if (decision, tool) not in self._by_tool:
            self._by_tool[decision, tool] = self._find(decision, tool)
        return self._by_tool[decision, tool]

    def _find(self, decision: RuleDecision, tool: str) -> Rule | None:
        for name in self._names(decision, tool):
            if rule := self._named.get((decision, name)):
                return rule
        for pieces, rule in self._globs.candidates(tool):
            if rule.decision == decision and fits(pieces, tool):
                return rule
        return None

    def for_parameters(self, call: Call) -> Iterator[tuple[str, Rule]]:
        """The deny and ask rules that match one of the call's fields, each with that field."""
        if call.tool.startswith("mcp__") and self._version < Since.PARAMETER_RULES_MATCH_MCP_TOOLS:
            return
        for field, value in call.input.items() if self._parameters else ():
            if isinstance(value, str | int | float):
                for pieces, rule in self._parameters.get((call.tool, field), ()):
                    if fits(pieces, str(value).lower() if isinstance(value, bool) else str(value).strip()):
                        yield field, rule

    def specified(self, decision: RuleDecision, tool: str) -> Sequence[RuleWithSpecifier]:
        """The tool's rules that have a specifier, each after that specifier."""
        return self._specified.get((decision, tool), ())

    def _names(self, decision: RuleDecision, tool: str) -> list[str]:
        if not tool.startswith("mcp__"):
            return [tool]
        parts = tool.split("__")
        if decision == "allow" and self._version >= Since.MCP_ALLOW_NAMES_ONE_SERVER:
            return [tool, "__".join(parts[:-1])]
        return ["__".join(parts[:count]) for count in range(len(parts), 1, -1)]


@lru_cache(maxsize=8)
def rulebook_of(rules: tuple[Rule, ...], version: Version) -> Rulebook:
    """A search starts hundreds of sessions on the same rules."""
    return Rulebook(rules, version)
