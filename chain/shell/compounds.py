"""Follows groups, branches and loops."""

import re

from chain.shell.context import Context
from chain.shell.expansion import expand_text, expand_words
from chain.shell.scope import Changes
from chain.shell.state import Shell
from chain.shell.syntax import Compound, Script, walk

#: The end of a word or a line that stands for all that is in a folder.
_EVERY_NAME = re.compile(r"(?:^|(?<=/))\*\*?(?=/?$)", re.M)

_TESTS = ("[", "[[", "test", "grep", "cmp", "diff")
#: A test that a file exists, or that excludes one name, passes nearly every file.
_PASSES_MOST = re.compile(r"(?:\[\[?|test) +(?:(?:! +)?-[defw] +\S+|\S+ +!= +[^\s*]+)(?: +\]\]?)?")


def run_compound(shell: Shell, command: Compound, context: Context) -> str:
    match command.kind:
        case "{":
            return shell.script(command.bodies[0], context)
        case "(" | "coproc":
            with shell.subshell():
                return shell.script(command.bodies[0], context)
        case "function":
            shell.functions.setdefault(command.name, {})[command.source] = command.bodies[0]
            shell.defined.append((command.name, command.bodies[0], context))
            return ""
        case "if":
            return _conditional(shell, command.bodies, context)
        case "for" | "select" | "while" | "until":
            return _loop(shell, command, context)
    shell.tests += 1
    for word in command.words:
        shell.check_subscripts(expand_text(shell, word.parts, context))
    return _branches(shell, [*command.bodies, ()], context)


def _conditional(shell: Shell, bodies: tuple[Script, ...], context: Context) -> str:
    output = shell.script(bodies[0], context)
    # Each `elif` is a branch of its own: its condition, then its body.
    branches = [bodies[1], *(sum(bodies[at : at + 2], ()) for at in range(2, len(bodies), 2))]
    return output + _branches(shell, branches if len(bodies) % 2 else [*branches, ()], context)


def _branches(shell: Shell, branches: list[Script], context: Context) -> str:
    outputs, changes = [], []
    for branch in branches:
        mark = shell.scope.mark()
        outputs.append(shell.script(branch, context))
        changes.append(shell.scope.undo(mark))
    shell.scope.join(changes)
    return shell.uncertain("".join(outputs))


def _loop(shell: Shell, loop: Compound, context: Context) -> str:
    """One pass stands for all iterations. If it changes a variable, a second runs with that unknown."""
    items, body = expand_words(shell, loop.words, context), sum(loop.bodies, ())
    if any(map(_EVERY_NAME.search, (*items, context.stdin or ""))) and _filters_items(body):
        some = shell.unknowns.new("picked")
        items = [_EVERY_NAME.sub(some, item) for item in items]
        context = context._replace(stdin=context.stdin and _EVERY_NAME.sub(some, context.stdin))
    if loop.name:
        shell.scope.set(
            loop.name, *((item,) for item in dict.fromkeys(items or [shell.unknowns.new("none")]))
        )
    mark = shell.scope.mark()
    output = shell.script(body, context)
    if changes := shell.scope.undo(mark):
        _make_unknown(shell, changes)
        mark = shell.scope.mark()
        shell.script(body, context)
        shell.scope.join([shell.scope.undo(mark), {}])
    return shell.uncertain(output)


def _make_unknown(shell: Shell, changes: Changes) -> None:
    unknown: Changes = {
        name: ((shell.unknowns.computed(name, *(text for each in choices for text in each or ())),),)
        for name, choices in changes.items()
    }
    shell.scope.join([{}, changes, unknown])


def _filters_items(body: Script) -> bool:
    """Such a loop over every file is a filter, as a `find` with a test is."""
    for command in walk(body):
        if isinstance(command, Compound) and command.kind == "case":
            return True
        if isinstance(command, Compound) and command.kind == "if":
            test = command.bodies[0][0].source
        elif command.source.partition(" ")[0] in _TESTS:
            test = command.source
        else:
            continue
        if not _PASSES_MOST.fullmatch(test):
            return True
    return False
