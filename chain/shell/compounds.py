"""Follows groups, branches and loops."""

import re
from functools import partial

from chain.shell.conditions import guarded, outcome, unmatched_branches
from chain.shell.context import Context
from chain.shell.expansion import expand_text, expand_words
from chain.shell.merging import generalised
from chain.shell.scope import POSITIONAL, Changes, Value
from chain.shell.state import Shell
from chain.shell.syntax import Compound, Script, Simple, walk
from chain.shell.unknowns import COMPUTED

#: The end of a word or a line that stands for all that is in a folder.
_EVERY_NAME = re.compile(r"(?:^|(?<=/))\*\*?(?=/?$)", re.M)

_TESTS = ("[", "[[", "test", "grep", "cmp", "diff")
#: A test that a file exists, or that excludes one name, passes nearly every file.
_PASSES_MOST = re.compile(r"(?:\[\[?|test) +(?:(?:! +)?-[defw] +\S+|\S+ +!= +[^\s*]+)(?: +\]\]?)?")


def run_compound(shell: Shell, command: Compound, words: list[str], context: Context) -> str:
    """`words` are its own, as `compound_words` gives them."""
    match command.kind:
        case "{":
            return shell.script(command.bodies[0], context)
        case "(" | "coproc":
            with shell.subshell():
                return shell.script(command.bodies[0], context)
        case "function":
            for name in command.name.split(" "):
                shell.functions.setdefault(name, {})[command.source] = command.bodies[0]
                shell.defined.append((name, command.bodies[0], context))
            return ""
        case "()":
            return shell.call(command.source, [command.bodies[0]], words, context)
        case "if":
            return _conditional(shell, command.bodies, context)
        case "for" | "select" | "while" | "until":
            return _loop(shell, command, words, context)
    shell.tests += 1
    if not command.bodies:
        return ""
    if re.search(r";[&|]", command.source):  # Any branch may run after any before it.
        return "".join(_branches(shell, [body, ()], context, set()) for body in command.bodies)
    return _branches(shell, [*command.bodies, ()], context, unmatched_branches(shell, command))


def compound_words(shell: Shell, command: Compound, context: Context) -> list[str]:
    if command.kind not in ("case", "[[", "(("):
        return expand_words(shell, command.words, context)
    for word in command.words:
        shell.check_subscripts(expand_text(shell, word.parts, context))
    return []


def _conditional(shell: Shell, bodies: tuple[Script, ...], context: Context) -> str:
    outcomes = [outcome(shell, bodies[0])]
    output = shell.script(bodies[0], context)
    for at in range(2, len(bodies) - 1, 2):  # Any other condition may change the arguments.
        outcomes.append(None if None in outcomes else outcome(shell, bodies[at]))
    # Each `elif` is a branch of its own: its condition, then its body.
    branches = [bodies[1], *(sum(bodies[at : at + 2], ()) for at in range(2, len(bodies), 2))]
    last = outcomes.index(True) if True in outcomes else len(outcomes)
    never = {at for at, each in enumerate([*outcomes, None]) if each is False or at > last}
    if len(bodies) == 2:
        context = guarded(shell, bodies[0], context, succeeds=True)
    return output + _branches(shell, branches if len(bodies) % 2 else [*branches, ()], context, never)


def _branches(shell: Shell, branches: list[Script], context: Context, never: set[int]) -> str:
    outputs, changes = [], []
    for index, branch in enumerate(branches):
        if index in never:
            with shell.unreachable():
                shell.script(branch, context)
            continue
        mark = shell.scope.mark()
        outputs.append(shell.script(branch, context))
        changes.append(shell.scope.undo(mark))
    shell.scope.join(changes)
    return shell.uncertain("".join(outputs))


def _loop(shell: Shell, loop: Compound, items: list[str], context: Context) -> str:
    body = sum(loop.bodies, ())
    if any(map(_EVERY_NAME.search, (*items, context.stdin or ""))) and _filters_items(body):
        some = shell.unknowns.new("picked")
        items = [_EVERY_NAME.sub(some, item) for item in items]
        context = context._replace(stdin=context.stdin and _EVERY_NAME.sub(some, context.stdin))
    names = loop.name.split()
    for at, name in enumerate(names):
        values = items[at :: len(names)] or [shell.unknowns.new("none")]
        shell.scope.set(name, *((item,) for item in dict.fromkeys(values)))
    has_no_items = not items and [word.source for word in loop.words] == ['"$@"']
    if has_no_items or (loop.kind == "while" and outcome(shell, loop.bodies[0]) is False):
        with shell.unreachable():
            shell.script(body, context)
        return ""
    # One pass stands for all. If it gives a variable a new value, a second follows with that value too.
    again = partial(_pass, shell, body, context)
    output, grown = again()
    if grown and not shell.is_coarse:
        unknown = _not_constant(grown, body)
        _generalise(shell, unknown)
        # That can reach a branch or a function that changes one more.
        if later := [name for name in shell.repeat(again)[1] if name not in unknown]:
            _generalise(shell, later)
            shell.repeat(again)
    return shell.uncertain(output)


def _not_constant(grown: dict[str, set[Value]], body: Script) -> list[str]:
    """Those that later passes may give yet other values. A constant is only ever set to plain text."""
    constants: dict[str, set[Value]] = {}
    other: list[str] = []
    for command in walk(body):
        if isinstance(command, Simple) and not command.words:
            for each in command.assignments:
                if each.value.is_literal and not each.appends and not each.subscript:
                    constants.setdefault(each.name, set()).add((each.value.text,))
                else:
                    other.append(each.name)
    return [
        name for name, values in grown.items() if name in other or not values <= constants.get(name, set())
    ]


def _generalise(shell: Shell, names: list[str]) -> None:
    for name in names:
        choices = shell.scope.choices(name)
        if name != POSITIONAL or not set(choices) <= {(), ("--",)}:
            shell.scope.set(
                name, *dict.fromkeys((*choices, generalised(shell.unknowns, name, choices, {COMPUTED})))
            )


def _pass(shell: Shell, body: Script, context: Context) -> tuple[str, dict[str, set[Value]]]:
    """Follows a pass that may not happen. Returns its output and the new values that it gave variables."""
    scope = shell.scope
    mark = scope.mark()
    ends: list[Changes] = [{}]
    shell.loops.append((mark, ends))
    output = shell.script(body, context)
    shell.loops.pop()
    ends.append(scope.undo(mark))
    before = {name: scope.choices(name) for changes in ends for name in changes}
    scope.join(ends)
    return output, {
        name: new for name, old in before.items() if (new := set(scope.choices(name)).difference(old))
    }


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
