"""Bash's and zsh's syntax as a small tree. Nothing is expanded or run."""

import re
from functools import lru_cache

from chain.shell.gc_pause import GcPause
from chain.shell.syntax.errors import MAX_COMMANDS, MAX_DEPTH, MAX_LENGTH, ShellLimitError, ShellSyntaxError
from chain.shell.syntax.grammar import Parser
from chain.shell.syntax.tree import (
    Arithmetic,
    Array,
    Assignment,
    Command,
    Compound,
    Parameter,
    Part,
    Pipeline,
    Redirect,
    Script,
    Simple,
    Substitution,
    Text,
    Word,
    substitutions_in,
    walk,
    words_of,
)
from chain.shell.syntax.words import Size

__all__ = [
    "MAX_COMMANDS", "MAX_DEPTH", "MAX_LENGTH", "Arithmetic", "Array", "Assignment", "Command", "Compound",
    "Parameter", "Part", "Pipeline", "Redirect", "Script", "ShellLimitError", "ShellSyntaxError", "Simple",
    "Size", "Substitution", "Text", "Word", "parse", "parses_alike", "substitutions_in", "walk", "words_of",
]  # fmt: skip

#: Lists and pipelines of simple commands with plain quoting, which need no parser of zsh's own.
_COMMON_SYNTAX = re.compile(
    r"(?> *+(?!(?:if|while|until|for|foreach|repeat|select|case|function|coproc|end|time|nocorrect)\b)"
    r"(?!(?u:\w*+)[+=\[>])[\w./]"
    r"""(?>[^'"\\$`(){}<>|&;#\n]++|'[^']*+'|\\.|\{\}|(?<!\d\d)(?:>&\d|>>?(?![!|&(>]))"""
    r"""|\$[A-Za-z_]\w*+(?![\[:\\])|"(?>[^"\\$`]++|\\.|\$[A-Za-z_]\w*+(?![\[:\\]))*+")*+"""
    r"(?:&&|\|\|?|[;\n]|\Z))++",
    re.ASCII,
)


def parse(text: str, *, depth: int = 0, zsh: bool = False, size: Size | None = None) -> Script:
    """Raises ShellSyntaxError or ShellLimitError.

    `depth` is the nesting that the text stands in, and `size` counts such texts together.
    """
    if len(text) > MAX_LENGTH:
        raise ShellLimitError(f"is longer than {MAX_LENGTH:,} characters")
    if "\0" in text:
        # A shell drops the character from a script, but an argument ends at it.
        raise ShellSyntaxError("a NUL character", hint="Remove it.")
    if zsh and not _COMMON_SYNTAX.fullmatch(text):
        from chain.shell.syntax.zsh import ZshParser

        return ZshParser(text, depth, size or Size()).whole_script()
    return Parser(text, depth, size or Size()).whole_script() if depth else _parse_whole(text)


def parses_alike(text: str, depth: int = 0) -> bool:
    """Whether `parse` gives the same for bash and for zsh. It may say no where both fail."""
    if _COMMON_SYNTAX.fullmatch(text):
        return True
    try:
        return parse(text, depth=depth) == parse(text, depth=depth, zsh=True)
    except (ShellSyntaxError, ShellLimitError):
        return False


@lru_cache(maxsize=1)
def _parse_whole(text: str) -> Script:
    """Permission rules and policies read the same command, one after the other."""
    with GcPause():
        return Parser(text, 0, Size()).whole_script()
