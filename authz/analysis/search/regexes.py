"""Short, readable texts that a JavaScript regular expression matches: one for each of its branches."""

import re

from chain.mods.hooks import Regex
from chain.run.matching import regex_finds

_MOST = 24
_LONGEST_SOURCE, _LONGEST_TEXT = 2_000, 400
_TOKEN = re.compile(
    r"""(?P<open>\((?:\?(?:[:=!]|<[=!]|<\w+>))?) | (?P<set>\[(?:\\.|[^\]\\])*\])
      | (?P<repeat>(?:[*+?]|\{\d+(?:,\d*)?\})\??) | \\(?:[pP]\{[^}]*\}|k<\w+>|x..|u....|.) | .""",
    re.VERBOSE | re.DOTALL,
)
#: Tried in turn for a class of characters, so that a gap is a space and a name is a letter.
_SAMPLE_CHARACTERS = " ax0A-/._=\"'" + "".join(map(chr, range(33, 127))) + "\n\t"
_ZERO_WIDTH = ("^", "$", r"\b", r"\B")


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
    """The first choice everywhere, and then each other choice in turn."""
    first = [choices[0] for choices in pieces]
    varied = (
        [*first[:at], choice, *first[at + 1 :]] for at, choices in enumerate(pieces) for choice in choices[1:]
    )
    last = [choices[-1] for choices in pieces]
    return ["".join(texts)[:_LONGEST_TEXT] for texts in (first, *varied, last)]
