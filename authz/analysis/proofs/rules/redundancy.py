"""Permission rules that change nothing, because others match all that they do."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import NamedTuple

from authz.analysis.proofs.formulas import Formula
from authz.analysis.proofs.globs import UndecidedError
from authz.analysis.proofs.rules.languages import Parsed
from authz.analysis.proofs.rules.rule_set import RuleSet
from authz.analysis.proofs.solver import Model, models
from chain.permissions.rulebook import OBJECTIONS
from chain.settings.documents import Rule, RuleDecision

_PLAIN = re.compile(r"(?!cd |eval |find )[\w@%+=:,./ -]+")


class Overruled(NamedTuple):
    rule: Rule
    by: tuple[Rule, ...]


def overruled(side: RuleSet) -> Iterator[Overruled]:
    """Each allow or ask rule that never takes effect, with the stricter rules that match all that it does."""
    for parsed in side.rules:
        decision, tool = parsed.rule.decision, parsed.form.tool
        # An ask that spells out a command beats a deny, and an Edit rule also allows reading.
        if decision == "allow" and (tool != "Edit" or parsed.form.specifier is None):
            stricter = OBJECTIONS[:1] if tool == "Read" and parsed.form.specifier else OBJECTIONS
        else:
            stricter = OBJECTIONS[:1] if decision == "ask" and parsed.spelled is None else ()
        if by := _covering(parsed, side, stricter, lambda other: True):
            yield Overruled(parsed.rule, by)


def covered(side: RuleSet) -> Iterator[Overruled]:
    """Each rule that others of its own list and file make needless. Of two alike, the later is given."""
    gone = set[int]()
    has_exact_asks = bool(side.spelled("ask"))
    for parsed in reversed(side.rules):

        def counts(other: Parsed, own: Parsed = parsed) -> bool:
            return other is not own and id(other) not in gone and other.rule.document is own.rule.document

        # Spelling a command out also matches it as a whole line, and keeps an ask rule from beating a deny.
        text = parsed.spelled
        if text is not None and (
            not _PLAIN.fullmatch(text) or (parsed.rule.decision != "allow" and has_exact_asks)
        ):
            continue
        if by := _covering(parsed, side, (parsed.rule.decision,), counts):
            gone.add(id(parsed))
            yield Overruled(parsed.rule, by)


def _covering(
    parsed: Parsed, side: RuleSet, decisions: tuple[RuleDecision, ...], counts: Callable[[Parsed], bool]
) -> tuple[Rule, ...]:
    used: dict[Rule, None] = {}

    def excluded(model: Model) -> Formula:
        for formula, other in side.matching(decisions, parsed, model, counts):
            used[other.rule] = None
            return formula
        return False

    def is_covered(goal: Formula) -> bool:
        if (example := _example_of(goal)) and excluded(example) is False:
            return False
        return not any(models(goal, excluded))

    with suppress(UndecidedError):
        if decisions and all(is_covered(reach.at_most) for reach in side.reaches(parsed)):
            return tuple(used)
    return ()


@lru_cache(maxsize=10_000)
def _example_of(goal: Formula) -> Model | None:
    """Most rules are cleared by one example, and a fleet's machines share many rules."""
    return next(models(goal), None)
