"""Cuts Cedar text into its statements. Cedar's own errors carry no position, and these do."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from chain.errors import InputError, Place

# Cedar's parser recurses without a limit, and takes the process down with it.
MAX_NESTING = 32
MAX_OPERATORS = 400

_TOKEN = re.compile(r'"(?>[^"\\]+|\\.)*+"|//[^\r\n]*|&&|\|\||\w+|\S', re.DOTALL)
_CLOSERS = {"(": ")", "[": "]", "{": "}"}
_OPERATORS = frozenset(("&&", "||", ".", "[", "+", "-", "*", "if", "when", "unless"))


class Statement(NamedTuple):
    """One policy's text, from its first annotation to its semicolon."""

    text: str
    place: Place

    def place_of(self, word: str) -> Place:
        """The first line that has `word` as a token or a whole string; else the statement's own."""
        for token in _TOKEN.finditer(self.text):
            if word in (token[0], token[0][1:-1]):
                return self.place_at(token.start())
        return self.place

    def place_at(self, offset: int) -> Place:
        return self.place._replace(line=(self.place.line or 1) + self.text.count("\n", 0, offset))

    def cut_after(self, word: str) -> list[tuple[int, str]]:
        """For each token that is `word`, the offset of its end and what would close the statement there."""
        cuts, closing = [], ";"
        for token in _TOKEN.finditer(self.text):
            closing = closing[1:] if token[0] == closing[:1] else _CLOSERS.get(token[0], "") + closing
            if token[0] == word:
                cuts.append((token.end(), closing))
        return cuts


def tokens_in(text: str) -> list[re.Match[str]]:
    """Its strings, words and signs, without its comments."""
    return [token for token in _TOKEN.finditer(text) if not token[0].startswith("//")]


def statements_in(text: str, file: str) -> Iterator[Statement]:
    """Each statement in turn. One that lacks its semicolon is given too, for Cedar to refuse."""
    start: int | None = None
    line, counted, depth, operators = 1, 0, 0, 0
    for token in tokens_in(text):
        word = token[0]
        if start is None:
            start = token.start()
            line, counted = line + text.count("\n", counted, start), start
        depth += (word in _CLOSERS) - (word in _CLOSERS.values())
        operators += word in _OPERATORS
        if word == '"':
            place = Place(file, line + text.count("\n", start, token.start()))
            raise InputError("a string is never closed", hint='Write a quote inside one as \\".', place=place)
        if depth > MAX_NESTING or operators > MAX_OPERATORS:
            raise InputError(
                f"a policy is past the limit of {MAX_NESTING} nested brackets or {MAX_OPERATORS} operators",
                hint='Split it, or test a list at once: `["a", "b"].contains(resource.name)`.',
                place=Place(file, line),
            )
        if word == ";":
            yield Statement(text[start : token.end()], Place(file, line))
            start, depth, operators = None, 0, 0
    if start is not None:
        yield Statement(text[start:].rstrip(), Place(file, line))
