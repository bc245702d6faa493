"""Pieces of Cedar source. A rule's text enters a policy only through `quoted` and `like`."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from chain.trace import Call

_ESCAPED = re.compile(r'["\\]|[^ -~]')


class NotConvertibleError(Exception):
    """The message says why no policy stands in for the rule."""


class Draft(NamedTuple):
    """A policy without its annotations. It matches if any one of `tests` holds."""

    actions: tuple[str, ...]
    tests: Sequence[str]
    matching: Sequence[Call]
    #: Calls near those, of which the first that it does not match becomes an example.
    near: Sequence[Call] = ()
    #: How it is stricter than the rule, where that might surprise.
    note: str = ""


def quoted(text: str) -> str:
    return f'"{_escaped(text)}"'


def like(subject: str, pieces: Sequence[str]) -> str:
    """Whether the subject is these pieces with any text between them."""
    if len(pieces) == 1:
        return f"{subject} == {quoted(pieces[0])}"
    kept = [pieces[0], *filter(None, pieces[1:-1]), pieces[-1]]
    pattern = "*".join(_escaped(piece).replace("*", r"\*") for piece in kept)
    return f'{subject} like "{pattern}"'


def any_of(tests: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(tests))
    return distinct[0] if len(distinct) == 1 else f"({' || '.join(distinct)})"


def set_of(texts: Iterable[str]) -> str:
    return f"[{', '.join(map(quoted, texts))}]"


def _escaped(text: str) -> str:
    """In ASCII, so that the encoding of the shell that saves it cannot change it."""

    def escape(found: re.Match[str]) -> str:
        char = found[0]
        return f"\\{char}" if char in '"\\' else f"\\u{{{ord(char):x}}}"

    return _ESCAPED.sub(escape, text)
