"""What bash and zsh alike do to expanded text: splitting it into fields, and a parameter's operators."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from chain.shell.disk import is_pattern
from chain.shell.state import Shell
from chain.shell.unknowns import MARK

#: So many words cost as much as a command.
WORDS_PER_STEP = 8
#: Trimming tries every prefix, so longer values count as unknown.
_MAX_TRIMMED = 512


def joined(pieces: Iterable[tuple[str | None, bool]]) -> str:
    return "".join([" " if text is None else text for text, _ in pieces])


def split_fields(shell: Shell, pieces: Iterable[tuple[str | None, bool]]) -> Iterator[str]:
    field: list[str] = []
    for text, splits in pieces:
        chunks = ["", ""] if text is None else chunks_of(shell, text) if splits else [text]
        if len(chunks) > WORDS_PER_STEP:
            shell.step(0, len(chunks) // WORDS_PER_STEP)
        for index, chunk in enumerate(chunks):
            if index and field:
                yield "".join(field)
                field = []
            if chunk or (text is not None and not splits):
                field.append(chunk)
    if field:
        yield "".join(field)


def chunks_of(shell: Shell, text: str) -> list[str]:
    separators = shell.value("IFS")
    if MARK in separators or (MARK in text and any(map(str.isdigit, separators))):
        return [shell.unknowns.computed("fields", text)]
    return _any_of(separators).split(text) if separators else [text]


@lru_cache(maxsize=16)
def _any_of(characters: str) -> re.Pattern[str]:
    return re.compile(f"[{re.escape(characters)}]")


def operate(value: str, operator: str, operand: str, *, is_set: bool) -> str | None:
    """The result of `${name<operator><operand>}`, if it can be known."""
    if operator in ("", "?", ":?"):
        return value
    missing = not (value if ":" in operator else is_set)
    if operator in ("-", ":-", "=", ":="):
        return operand if missing else value
    if operator in ("+", ":+"):
        return "" if missing else operand
    if MARK in value + operand or is_pattern(value) or len(value) + len(operand) > _MAX_TRIMMED:
        return None
    if operator in ("#", "##", "%", "%%"):
        return _trim(value, operator, operand)
    old, _, new = operand.partition("/")
    if operator in ("/", "//") and re.fullmatch(r"[\w .,-]+", old) and "&" not in new:
        return value.replace(old, new, 1 if operator == "/" else -1)
    return None


def _trim(value: str, operator: str, pattern: str) -> str:
    cuts = range(len(value) + 1)
    for cut in cuts if operator in ("#", "%%") else reversed(cuts):
        head, tail = value[:cut], value[cut:]
        if fnmatchcase(head if "#" in operator else tail, pattern):
            return tail if "#" in operator else head
    return value
