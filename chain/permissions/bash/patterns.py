"""The three forms of a Bash rule: exact text, `prefix:*`, and wildcards."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Literal, NamedTuple

from chain.permissions.rulebook import Rulebook, RuleWithSpecifier
from chain.permissions.wildcards import SubstringIndex, fits
from chain.settings.documents import Rule, RuleDecision

_BLANKS = re.compile(r"[ \t]+")
_STAR = re.compile(r"(?<!\\)\*")


class CommandPattern(NamedTuple):
    """`pieces` is the text around the wildcards; an exact or prefix rule has one piece."""

    kind: Literal["exact", "prefix", "wildcard"]
    pieces: tuple[str, ...]

    @classmethod
    def of(cls, specifier: str) -> "CommandPattern":
        if specifier.endswith(":*") and len(specifier) > 2:
            return cls("prefix", (_BLANKS.sub(" ", specifier[:-2]),))
        pieces = _STAR.split(_BLANKS.sub(" ", specifier.strip()))
        if len(pieces) == 1:
            return cls("exact", (specifier,))
        return cls("wildcard", tuple(piece.replace("\\*", "*") for piece in pieces))

    @property
    def stem(self) -> str | None:
        """The command of a rule that covers it with any arguments or none, as `ls *` and `ls:*` do."""
        if self.kind == "prefix":
            return self.pieces[0]
        is_open = self.kind == "wildcard" and self.pieces[1:] == ("",) and self.pieces[0].endswith(" ")
        return self.pieces[0][:-1] if is_open else None

    def fits(self, text: str, *, through_xargs: bool = True) -> bool:
        if self.kind == "exact":
            return text == self.pieces[0]
        text = _BLANKS.sub(" ", text)
        texts = (text, text.removeprefix("xargs ")) if through_xargs else (text,)
        if (stem := self.stem) is not None:
            return any(each == stem or each.startswith(stem + " ") for each in texts)
        return any(fits(self.pieces, each) for each in texts)


class CommandRules:
    """The Bash rules of one decision."""

    def __init__(self, rules: Iterable[RuleWithSpecifier]) -> None:
        patterns = [(CommandPattern.of(specifier), rule) for specifier, rule in rules]
        self._patterns = SubstringIndex(
            (max((_BLANKS.sub(" ", piece).strip() for piece in pair[0].pieces), key=len), pair)
            for pair in patterns
        )

    def __bool__(self) -> bool:
        return bool(self._patterns)

    def matching(self, spellings: Iterable[str], *, through_xargs: bool = True) -> dict[Rule, str]:
        """The rules that match any of the spellings, each with the first that it matches."""
        found: dict[Rule, str] = {}
        for text in spellings:
            for pattern, rule in self._patterns.candidates(_BLANKS.sub(" ", text)):
                if pattern.fits(text, through_xargs=through_xargs):
                    found.setdefault(rule, text)
        return found

    def exact_matches(self, text: str) -> list[Rule]:
        """The rules that spell out `text` in full, with no wildcard standing for any of it."""
        candidates = self._patterns.candidates(_BLANKS.sub(" ", text))
        return [rule for pattern, rule in candidates if pattern.pieces == (text,)]


@lru_cache(maxsize=24)
def command_rules(rulebook: Rulebook, decision: RuleDecision) -> CommandRules:
    return CommandRules(rulebook.specified(decision, "Bash"))
