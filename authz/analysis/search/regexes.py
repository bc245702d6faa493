"""Short, readable texts that a JavaScript regular expression matches: one for each of its branches."""

import re
from functools import lru_cache
from itertools import product
from math import prod
from typing import TypeVar

from chain.mods.hooks import Regex
from chain.run.matching import regex_finds

T = TypeVar("T")

_MOST, _MOST_COMBINED = 24, 64
_LONGEST_SOURCE, _LONGEST_TEXT = 2_000, 400
_TOKEN = re.compile(
    r"""(?P<open>\((?:\?(?:[:=!]|<[=!]|<\w+>))?) | (?P<set>\[(?:\\.|[^\]\\])*\])
      | (?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??) | \\(?:[pP]\{[^}]*\}|k<\w+>|x..|u....|.) | .""",
    re.VERBOSE | re.DOTALL,
)
#: Tried in turn for a class of characters, so that a gap is a space and a name is a letter.
_SAMPLE_CHARACTERS = " ax0A-/._=\"'" + "".join(map(chr, range(33, 127))) + "\n\t"
_ZERO_WIDTH = ("^", "$", r"\b", r"\B")

#: An expression, and the alternative that it keeps of each choice.
Alternative = tuple[str, tuple[str, ...]]


def examples(regex: Regex) -> list[str]:
    """Only texts that the expression really matches are given, so there may be none."""
    if len(regex.source) > _LONGEST_SOURCE:
        return []
    try:
        drafts = _ExampleBuilder(regex.source).branches()
    except RecursionError:
        return []
    tidied = [" ".join(draft.split()) for draft in drafts]
    choices = ([tidy, draft] for tidy, draft in zip(tidied, drafts, strict=True))
    found = (next((text for text in pair if regex_finds(regex, text)), "") for pair in choices)
    return [text for text in dict.fromkeys(found) if text.strip()]


@lru_cache(maxsize=1024)
def alternatives(source: str) -> list[Alternative]:
    """`a (b|c)` as `a (b)` and `a (c)`. Past 64 combinations, each alternative comes in just one."""
    try:
        return _split(list(_TOKEN.finditer(source))[::-1])
    except RecursionError:
        return [(source, ())]


def _split(tokens: list[re.Match[str]], *, is_negated: bool = False) -> list[Alternative]:
    """Takes tokens up to the end of the group."""
    options: list[list[list[Alternative]]] = [[]]
    has_words = False
    while tokens and (token := tokens.pop())[0] != ")":
        has_words |= token[0].isalnum() or bool(token["open"])
        if token[0] == "|":
            options.append([])
        elif token["open"]:
            inside = _split(tokens, is_negated=is_negated or token[0].endswith("!"))
            options[-1].append([(f"{token[0]}{text})", parts) for text, parts in inside])
        else:
            options[-1].append([(token[0], ())])
    combined = list(map(_combined, options))
    if len(options) == 1:
        return combined[0]
    # A choice of boundaries, such as `(^|\s)`, is no list of rules, and neither is a list of exceptions.
    if is_negated or not has_words:
        return [("|".join(each[0][0] for each in combined), ())]
    return [(text, parts or (text,)) for each in combined for text, parts in each]


def _combined(pieces: list[list[Alternative]]) -> list[Alternative]:
    rows = product(*pieces) if prod(map(len, pieces)) <= _MOST_COMBINED else _each_in_turn(pieces)
    return [
        ("".join(text for text, _ in row), tuple(part for _, parts in row for part in parts)) for row in rows
    ]


def _each_in_turn(pieces: list[list[T]]) -> list[list[T]]:
    """The first choice everywhere, and then each other choice in turn."""
    first = [choices[0] for choices in pieces]
    varied = (
        [*first[:at], choice, *first[at + 1 :]] for at, choices in enumerate(pieces) for choice in choices[1:]
    )
    return [first, *varied]


class _ExampleBuilder:
    def __init__(self, source: str) -> None:
        self._tokens = list(_TOKEN.finditer(source))[::-1]

    def branches(self) -> list[str]:
        found: list[str] = []
        pieces: list[list[str]] = []
        while self._tokens and (token := self._tokens.pop())[0] != ")":
            if token[0] == "|":
                found += _joined(pieces)
                pieces = []
            elif token["repeat"] and pieces:
                pieces[-1] = _repeated(pieces[-1], token[0])
            else:
                pieces.append(self._piece(token))
        return list(dict.fromkeys([*found, *_joined(pieces)]))[:_MOST]

    def _piece(self, token: re.Match[str]) -> list[str]:
        written = token[0]
        if token["open"]:
            inside = self.branches()
            if written.endswith("="):
                # What is looked for often lies anywhere ahead, as in `(?=.*--force)`.
                return [*inside, ""]
            return [""] if written.endswith("!") else inside
        if written in _ZERO_WIDTH:
            return [""]
        if len(written) == 1 and written != ".":
            return [written]
        one = Regex(f"^{written}$", "u" if written.startswith((r"\p", r"\P")) else "")
        fitting = [sample for sample in _SAMPLE_CHARACTERS[:12] if regex_finds(one, sample)]
        fitting = fitting or [sample for sample in _SAMPLE_CHARACTERS if regex_finds(one, sample)]
        return fitting[: 2 if token["set"] or written == "." else 1] or [""]


def _repeated(choices: list[str], repeat: str) -> list[str]:
    least = int(count[1]) if (count := re.match(r"\{(\d{1,3})", repeat)) else int(repeat[0] == "+")
    if least:
        return [(choice * least)[:_LONGEST_TEXT] for choice in choices]
    # A gap that may be empty reads better, and more often matches, as a space.
    return [" ", "", *choices] if " " in choices else ["", *choices]


def _joined(pieces: list[list[str]]) -> list[str]:
    last = [choices[-1] for choices in pieces]
    return ["".join(texts)[:_LONGEST_TEXT] for texts in (*_each_in_turn(pieces), last)]
