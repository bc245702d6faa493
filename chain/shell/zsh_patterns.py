"""Zsh's `=command`, groups, qualifiers and extended patterns, as the plain patterns that cover them."""

import re

from chain.shell.state import Shell
from chain.shell.syntax import Word
from chain.shell.zsh_parameters import modified

_GROUP = re.compile(r"\(([^()]*+)\)")
_QUALIFIERS = re.compile(r"\((?:#q)?([^()|]*+)\)$")
_RUNS_CODE = re.compile(r"\((?:#q)?[^()|]*?(?:e[^\w\s|)]|\+[A-Za-z_]|e(\w).*\1)")
#: Qualifiers that let every file, or every folder, through.
_PASSES_MOST = re.compile(r"(?>[-ND./^nrwMT,]|[oO][a-zA-Z])*+")
_EVERY_NAME = re.compile(r"(?:^|(?<=/))\*+$")
_RECURSIVE = re.compile(r"(?:^|(?<=/))\*\*\*?/")


def plain_patterns(shell: Shell, word: Word, fields: list[str]) -> list[str]:
    """Options decide whether a last `(...)` is a group or qualifiers, so it is read as both.

    Claude Code 2.1.358 turns `=command` and qualifiers off, but 2.1.138 does not, and a command may undo it.
    """
    bare = word.unquoted
    if bare.startswith("=") and len(bare) > 1 and fields[:1] and not fields[0].startswith("=="):
        return [f"{shell.unknowns.new('folder')}/{fields[0][1:]}", *fields[1:]]
    if re.match(r"\w+\+?=", bare):
        return fields
    if shell.has_option("extendedglob") and re.search(r"[#^]|.~", bare):
        fields = list(map(_without_extensions, fields))
    if shell.has_option("globdots") and "*" in bare:
        fields = [each for field in fields for each in _with_hidden(field)]
    if "(" in bare:
        if bare.endswith(")") and _RUNS_CODE.search(word.text[-4096:]) and "|" not in bare:
            shell.gap("a pattern's qualifier runs a command")
        fields = [each for field in fields for each in _qualified(shell, field) or alternatives(shell, field)]
    if "**/" in bare:  # It matches no folder too.
        fields = [each for field in fields for each in dict.fromkeys((field, _RECURSIVE.sub("", field)))]
    return fields


def _qualified(shell: Shell, field: str) -> list[str]:
    found = _QUALIFIERS.search(field)
    if not found or not found.start():
        return []
    qualifiers, _, modifiers = found[1].partition(":")
    patterns = alternatives(shell, field[: found.start()])
    if not _PASSES_MOST.fullmatch(qualifiers):
        patterns = [_EVERY_NAME.sub(shell.unknowns.new("picked"), each) for each in patterns]
    if "D" in qualifiers:
        patterns = [each for pattern in patterns for each in _with_hidden(pattern)]
    if modifiers:
        return [
            modified(shell, each, modifiers) or shell.unknowns.computed("path", each) for each in patterns
        ]
    return patterns + alternatives(shell, field) if found[1].islower() else patterns


def alternatives(shell: Shell, pattern: str) -> list[str]:
    done, pending = [], [pattern]
    while pending:
        text = pending.pop()
        shell.step(len(text))
        if found := _GROUP.search(text):
            pending += [
                text[: found.start()] + each + text[found.end() :] for each in found[1].split("|")[::-1]
            ]
        else:
            done.append(text)
    return done


def _with_hidden(pattern: str) -> list[str]:
    folder, slash, name = pattern.rpartition("/")
    if not name.startswith("*"):
        return [pattern]
    return [pattern, f"{folder}{slash}.{name}", *([folder + slash + name[1:]] if name[1:2] == "." else [])]


def _without_extensions(pattern: str) -> str:
    """What `a~b` and `^b` leave out is not followed, so they count as `a` and `*`."""
    pattern = re.sub(r"\(#[^q)][^)]*+\)|(?<=[^/(])~[^(]*+", "", pattern)
    return re.sub(r"(?<![\[(])\^(?>\([^()]*+\)|[^/(])*+|(?:\[[^\[\]]*+\]|[^()])##?", "*", pattern)
