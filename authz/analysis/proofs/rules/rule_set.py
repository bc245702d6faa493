"""One side's permission rules, and whether some of them match all that another rule does."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from authz.analysis.proofs.formulas import Formula, any_of
from authz.analysis.proofs.rules.languages import Parsed, Reach, layouts, reaches
from authz.analysis.proofs.solver import Model, Pool
from chain.machine import Machine
from chain.rule_syntax import parse_rule, why_skipped
from chain.settings.documents import Rule, RuleDecision


class RuleSet:
    """Rules are translated a tool at a time, once a question needs them."""

    def __init__(self, rules: Iterable[Rule], machine: Machine) -> None:
        self.machine, self.layouts = machine, layouts(machine)
        self.rules = list(_parsed(list(rules)))[::-1]
        self._pools: dict[tuple[RuleDecision, str | None], Pool[Parsed]] = {}
        self._reaches: dict[object, list[Reach]] = {}

    def reaches(self, parsed: Parsed) -> list[Reach]:
        if (key := parsed.key) not in self._reaches:
            self._reaches[key] = list(reaches(parsed, self.layouts))
        return self._reaches[key]

    def matching(
        self,
        decisions: Sequence[RuleDecision],
        covered: Parsed,
        model: Model,
        counts: Callable[[Parsed], bool],
    ) -> Iterator[tuple[Formula, Parsed]]:
        """The rules that count and that match in the model. No specifier stands in for a whole tool."""
        tools = (None,) if covered.form.specifier is None else (None, covered.form.tool)
        for key in ((decision, each) for decision in decisions for each in tools):
            if key not in self._pools:
                rules = self._grouped.get(key, ())
                self._pools[key] = Pool((any_of(*(r.at_least for r in self.reaches(p))), p) for p in rules)
            yield from (pair for pair in self._pools[key].holding(model) if counts(pair[1]))

    def specified(self, decision: RuleDecision, tool: str) -> Sequence[Parsed]:
        return self._grouped.get((decision, tool), ())

    def spelled(self, decision: RuleDecision) -> dict[str, Parsed]:
        """The Bash rules that spell out a command, by that command."""
        return {text: each for each in self.specified(decision, "Bash") if (text := each.spelled) is not None}

    @cached_property
    def _grouped(self) -> dict[tuple[RuleDecision, str | None], list[Parsed]]:
        grouped: dict[tuple[RuleDecision, str | None], list[Parsed]] = {}
        for each in self.rules:
            tool = None if each.form.specifier is None else each.form.tool
            grouped.setdefault((each.rule.decision, tool), []).append(each)
        return grouped


def _parsed(rules: Sequence[Rule]) -> Iterator[Parsed]:
    """Last first, without those that Claude Code skips."""
    undoing: dict[tuple[str, str, str], tuple[Rule, ...]] = {}
    for rule in reversed(rules):
        form = parse_rule(rule.text)
        if not why_skipped(rule.text, form, rule.decision):
            group = rule.scope, rule.decision, form.tool
            yield Parsed(rule, form, undoing.get(group, ()))
            if form.tool in ("Read", "Edit") and (form.specifier or "").removeprefix("./").startswith("!"):
                undoing[group] = (rule, *undoing.get(group, ()))
