"""The few sed scripts that Claude Code can tell are free of `w` and `e` commands."""

import re
from collections.abc import Sequence

_PRINTS = re.compile(r"(?:\d+(?:,\d+)?)?p")
_SUBSTITUTES = re.compile(r"s/(?>[^/\\;{}\n]|\\[^\n])*+/(?>[^/\\;{}\n]|\\[^\n])*+/[gpimIM]*[1-9]?[gpimIM]*")
_DIALECT = re.compile(r"-[Er]+|--regexp-extended|--posix")
_IN_PLACE = re.compile(rf"{_DIALECT.pattern}|-[Er]*i|--in-place")
_QUIET = re.compile(r"-[nErz]+|--quiet|--silent|--regexp-extended|--posix")


def split(arguments: Sequence[str]) -> tuple[list[str], list[str], list[str]]:
    """The options, the scripts and the files."""
    options: list[str] = []
    operands: list[str] = []
    scripts, rest = [], iter(arguments)
    for word in rest:
        if word in ("-e", "--expression"):
            scripts.append(next(rest, ""))
        (options if word.startswith("-") and word != "-" else operands).append(word)
    return (options, scripts, operands) if scripts else (options, operands[:1], operands[1:])


def only_reads(arguments: Sequence[str]) -> bool:
    """It prints numbered lines, or makes one substitution in its standard input."""
    options, scripts, files = split(arguments)
    is_quiet = any(each in ("--quiet", "--silent") or re.fullmatch(r"-\w*n\w*", each) for each in options)
    if is_quiet and scripts and all(map(_QUIET.fullmatch, options)):
        return all(_PRINTS.fullmatch(part.strip()) for script in scripts for part in script.split(";"))
    return not files and only_substitutes(arguments)


def only_substitutes(arguments: Sequence[str], *, in_place: bool = False) -> bool:
    """It makes one substitution, which with `in_place` may change the files."""
    options, scripts, files = split(arguments)
    edits = not all(map(_DIALECT.fullmatch, options))
    # BSD sed would take the script for the suffix of `-i`, and then a file's name for the script.
    if edits and not (in_place and all(map(_IN_PLACE.fullmatch, options)) and all(len(f) > 1 for f in files)):
        return False
    return len(scripts) == 1 and scripts[0].isascii() and bool(_SUBSTITUTES.fullmatch(scripts[0].strip()))
