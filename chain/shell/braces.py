"""Brace expansion of a word: `a{b,c}` and `{1..3}`."""

import re

from chain.shell.syntax import Part, ShellLimitError, Text

MAX_BRACES = 32
MAX_WORDS = 10_000

_EXPANDS = re.compile(r"\{[^{,]*(?:,|\.\.)|\},")
_NUMBERS = re.compile(r"\{(-?[0-9]+)\.\.(-?[0-9]+)(?:\.\.-?[0-9]+)?\}")
_LONGEST_SPELLED_RANGE = 32
#: Stands for a part that braces do not act on. No command holds a NUL.
_PART_INDEX = re.compile(r"\0([0-9]+)\0")


def expand_braces(parts: tuple[Part, ...], any_number: str) -> list[tuple[Part, ...]]:
    """A long range of numbers gives its two ends and `any_number`."""
    pattern = "".join(
        part.value if isinstance(part, Text) and not part.quoted else f"\0{index}\0"
        for index, part in enumerate(parts)
    )
    if not _EXPANDS.search(pattern):
        return [parts]
    if pattern.count("{") > MAX_BRACES:
        raise ShellLimitError(f"has a word with more than {MAX_BRACES} braces")

    def shorten(numbers: re.Match[str]) -> str:
        first, last = numbers.groups()
        if len(first + last) < 20 and abs(int(last) - int(first)) <= _LONGEST_SPELLED_RANGE:
            return numbers[0]
        return f"{{{first},{any_number},{last}}}"

    import bracex

    limit = min(MAX_WORDS, max(MAX_WORDS * 400 // len(pattern), 2))
    try:
        words = bracex.expand(_NUMBERS.sub(shorten, pattern), keep_escapes=True, limit=limit)
    except bracex.ExpansionLimitException:
        raise ShellLimitError(f"has braces that expand to more than {limit:,} words") from None
    return [
        tuple(
            parts[int(piece)] if index % 2 else Text(piece, False)
            for index, piece in enumerate(_PART_INDEX.split(word))
            if piece
        )
        for word in words
    ]
