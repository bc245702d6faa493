"""The tests whose outcome is known: on the arguments of a script that was given none, and on a file."""

import operator
import re
from fnmatch import fnmatchcase

from chain.shell.context import Context
from chain.shell.scope import POSITIONAL
from chain.shell.state import Shell
from chain.shell.syntax import Compound, Script

_TEST = re.compile(r"(?:test|\[\[?) ++((?> *+(?!\]\]?\Z)[^ \n]++)*+)(?: ++\]\]?)?")
_COUNT = re.compile(r'"?\$(?:#|\{#\})"? +(-eq|-ne|-gt|-ge|-lt|-le|==?|!=) +"?([0-9])"?')
_ARGUMENT = r'"\$(?:[1-9]|\{[1-9](?::?-)?\})"'
_IS_GIVEN = re.compile(rf'(?:-n +)?{_ARGUMENT}|{_ARGUMENT} +!= +""')
_FIRST = re.compile(r'"?\$(?:1|\{1(?::?-)?\})"?')
_EXISTS = re.compile(r"""(! +)?-[ef] +(["']?)([\w./-]+)\2""")
_COMPARISONS = {"=": "eq", "==": "eq", "!=": "ne"}


def outcome(shell: Shell, condition: Script) -> bool | None:
    """Whether the condition succeeds. None if it may go either way."""
    if len(condition) != 1 or shell.scope.choices(POSITIONAL) != ((),):
        return None
    source = condition[0].source
    if source.partition(" ")[0] in (*shell.functions, *shell.aliases):
        return None
    if re.fullmatch(r"""getopts +[\w:?"'-]+ +\w+""", source):
        return False
    test = found[1] if (found := _TEST.fullmatch(source)) else ""
    if count := _COUNT.fullmatch(test):
        return bool(getattr(operator, _COMPARISONS.get(count[1], count[1][1:]))(0, int(count[2])))
    return False if _IS_GIVEN.fullmatch(test) else None


def guarded(shell: Shell, condition: Script, context: Context, *, succeeds: bool) -> Context:
    """The context of what runs only if the condition succeeds, or only if it fails."""
    test = _TEST.fullmatch(condition[0].source) if len(condition) == 1 else None
    found = test and _EXISTS.fullmatch(test[1])
    if not found or bool(found[1]) != succeeds or context.remote or shell.functions or shell.aliases:
        return context
    return unless_exists(shell, found[3], context)


def unless_exists(shell: Shell, path: str, context: Context) -> Context:
    """The context of what runs only if the file is missing."""
    path = shell.absolute(path)
    return context._replace(untouched=path) if shell.disk.is_file(path) else context


def unmatched_branches(shell: Shell, case: Compound) -> set[int]:
    """The branches of `case $1` that cannot run. With no arguments, `getopt` still gives a `--`."""
    choices = shell.scope.choices(POSITIONAL)
    if not set(choices) <= {(), ("--",)} or not _FIRST.fullmatch(case.words[0].source):
        return set()
    subjects = ["".join(each or ()) for each in choices]
    unmatched: set[int] = set()
    for index, patterns in enumerate(case.patterns):
        if not all(each.is_literal and not re.search(r"[(^#<~]|\[[:.=]", each.source) for each in patterns):
            continue
        if not any(
            fnmatchcase(subject, each.text) or subject == each.text
            for each in patterns
            for subject in subjects
        ):
            unmatched.add(index)
        elif all(any(subject == each.text for each in patterns) for subject in subjects):
            return unmatched.union(range(index + 1, len(case.patterns)))
    return unmatched
