"""One command's own steps: choosing among its variables' values, assignments and redirections."""

import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from chain.shell.compounds import compound_words, run_compound
from chain.shell.context import Context
from chain.shell.expansion import expand_text, expand_words
from chain.shell.facts import Run
from chain.shell.invocation import Invocation
from chain.shell.launch import run_program
from chain.shell.scope import (
    CWD,
    FOLDER_STACK,
    OPTIONS,
    POSITIONAL,
    AnyElement,
    Changes,
    Elements,
    Value,
    combinations,
    export_of,
)
from chain.shell.state import Shell
from chain.shell.syntax import (
    Array,
    Assignment,
    Command,
    Compound,
    Redirect,
    Simple,
    Substitution,
    Text,
    Word,
    words_of,
)
from chain.shell.unknowns import MARK

_MAX_COMBINATIONS = 64
_MAX_SAMPLES = 4
#: Zsh allows flags before the name.
_VARIABLE = re.compile(r"\$(?:\{(\w+)(?=:?[-=+][^}])|(?:\{(?:\([^)$]*+\))?)?[=~^#+]*+(\w+|[@*]))")
#: Setting one of these makes zsh run other code, or read a command in another way.
_ZSH_CODE_VARIABLE = re.compile("[gs]?aliases|functions|commands|options|nameddirs|(?:READ)?NULLCMD")
_T = TypeVar("_T")
_DECLARES = ("declare", "typeset", "local", "readonly", "export")
#: What a command is judged under, besides the variables that it names.
_SETTINGS = (CWD, FOLDER_STACK, *OPTIONS.values())
_SUBSCRIPTED = re.compile(r"\$\{?(\w++)\[(?![@*]\])([^\]]{0,9})")
_SOCKET = re.compile(r"/dev/(?:tcp|udp)/([^/]+)/")


def run_command(shell: Shell, command: Command, context: Context) -> str:
    """Follows a command once for each combination of values that its variables may have."""
    source = command.source
    may_vary = (
        shell.scope.undecided
        or "${" in source
        or "<<" in source  # A here-document's body is not in the source.
        or ("[" in source and _SUBSCRIPTED.search(source) and shell.is_zsh(context))
    )
    if not may_vary or not (choices := _values_to_try(shell, command)):
        return _run(shell, command, context)
    if isinstance(command, Compound) and command.bodies and not command.redirects and command.kind != "()":
        # Only its own words are expanded for each, or nested branches would multiply the work.
        each = _for_each(shell, command, choices, lambda: compound_words(shell, command, context))
        shell.step(len(each))
        return run_compound(shell, command, [word for words in each for word in words], context)
    outputs = _for_each(shell, command, choices, lambda: _run(shell, command, context))
    return outputs[0] if len(set(outputs)) == 1 else shell.uncertain("".join(dict.fromkeys(outputs)))


def _for_each(shell: Shell, command: Command, choices: Changes, action: Callable[[], _T]) -> list[_T]:
    size = sum(len(word.source) for word in words_of(command))
    was_coarse = shell.is_coarse
    outputs: list[_T] = []
    branches: list[Changes] = []
    for values in (
        _samples(shell, command, choices) if was_coarse else combinations(choices, _MAX_COMBINATIONS)
    ):
        if outputs and shell.is_coarse and not was_coarse:
            break
        shell.spend(size // 8 + 1)
        output, changes = shell.scope.trying(values, partial(shell.repeat, action) if outputs else action)
        outputs.append(output)
        branches.append(changes)
    shell.scope.join(branches)
    return outputs


def _samples(shell: Shell, command: Command, choices: Changes) -> list[dict[str, Value]]:
    """A coarse reading tries a few values, and only the first time that it meets the command."""
    if id(command) in shell.coarsely_read:
        return [{}]
    shell.coarsely_read.add(id(command))
    count = min(max(map(len, choices.values())), _MAX_SAMPLES)
    return [
        {name: values[min(at, len(values) - 1)] for name, values in choices.items()} for at in range(count)
    ]


def _values_to_try(shell: Shell, command: Command) -> Changes:
    """The values to try for each variable that the command uses and that may have several."""
    if isinstance(command, Compound) and not command.words and not command.redirects:
        return {}
    scope = shell.scope
    choices = {name: scope.choices(name) for name in _SETTINGS if name in scope.undecided}
    for word in words_of(command):
        for defaulted, plain in dict.fromkeys(_VARIABLE.findall(word.source)):
            written = defaulted or plain
            name = POSITIONAL if written.isdigit() or written in ("*", "argv") else written
            values = scope.choices(name)
            if defaulted and any(
                value is None or MARK in "".join(value) for value in values[:_MAX_COMBINATIONS]
            ):
                choices[name] = (*values, ())  # `${name:-default}` is tried with the variable unset too.
            elif len(values) > 1:
                choices.setdefault(name, values)
                shell.note_default(name)
        for name, subscript in _SUBSCRIPTED.findall(word.source) if "[" in word.source else ():
            if elements := _elements_to_try(shell, name, subscript):
                choices[name] = (*choices.get(name, scope.choices(name)), *elements)
    return choices


def _elements_to_try(shell: Shell, name: str, subscript: str) -> list[Value]:
    """Where it is not known which element a subscript picks, it may be any."""
    arrays = [each for each in shell.scope.choices(name)[:_MAX_COMBINATIONS] if isinstance(each, Elements)]
    is_number = re.fullmatch(r"[0-9,]+", subscript)
    elements = dict.fromkeys(
        element
        for array in arrays
        if len(array) <= _MAX_COMBINATIONS and (not is_number or MARK in "".join(array))
        for element in array
    )
    return [AnyElement((element,)) for element in elements]


def _unordered(shell: Shell, name: str, *elements: str) -> Elements:
    """An array whose elements are known, but not their places."""
    known = list(dict.fromkeys(each for each in elements if MARK not in each))
    return Elements((shell.unknowns.computed(name, *elements), *known[1 - _MAX_COMBINATIONS :]))


def _run(shell: Shell, command: Command, context: Context) -> str:
    shell.step()
    words = expand_words(shell, command.words, context) if isinstance(command, Simple) else []
    if not command.redirects:
        return _perform(shell, command, words, context)
    redirection = Invocation(shell, [""], context)
    inherited_input = context.stdin
    is_piped = command is shell.piping
    targets: list[tuple[str, bool]] = []
    for redirect in command.redirects:
        before, context = context, _redirect(redirection, redirect, context, targets)
        if before.stdin and context.stdin != before.stdin and shell.is_zsh(context):  # It reads every input.
            context = context._replace(stdin=f"{before.stdin}{context.stdin}", stdin_file=None)
    if words == ["exec"] and context.stdin != inherited_input and context.stdin_file != "/dev/null":
        shell.gap("`exec` changes the input of every later command")
    first = len(shell.runs)
    output = _perform(shell, command, words, context)
    if not words and isinstance(command, Simple) and (context.stdin_file or shell.is_zsh(context)):
        output = context.stdin or ""  # `$(<file)`
    for path, appends in targets:
        redirection.store(path, output, appends=appends)
    if redirection.fetches:
        redirection.inputs.append(output if targets else "")
        redirection.traits.add("sends")
    if shell.has_merged:
        shell.check_dropped(*(path for path, _ in targets))
    if redirection.accesses or redirection.fetches:
        _record(shell, redirection.as_run(), first, words)
    # Zsh writes to a pipe as well as to the files.
    return "" if targets and not (is_piped and shell.is_zsh(context)) else output


def _record(shell: Shell, opened: Run, first: int, words: list[str]) -> None:
    """Adds a redirection's accesses to its program's run, or makes a run if there is no program."""
    shown = tuple(map(shell.unknowns.shown, words))
    for index, run in enumerate(shell.runs[first:] if words else (), first):
        if run.words == shown:
            shell.runs[index] = run._replace(
                accesses=run.accesses + opened.accesses,
                fetches=run.fetches + opened.fetches,
                traits=run.traits | opened.traits,
            )
            return
    shell.runs.append(opened)


def _redirect(
    redirection: Invocation, redirect: Redirect, context: Context, targets: list[tuple[str, bool]]
) -> Context:
    """Records the files that it opens, and adds where standard output goes to `targets`."""
    shell, operator, descriptor = redirection.shell, redirect.operator, redirect.descriptor
    if operator.startswith("<<"):
        text = expand_text(shell, redirect.target.parts, context) + ("\n" if operator == "<<<" else "")
        if descriptor in ("", "0"):
            return context._replace(stdin=text, stdin_file=None)
        shell.disk.contents[f"/dev/fd/{descriptor}"] = text
        return context
    for path in expand_words(shell, [redirect.target], context):
        if operator.endswith("&") and re.fullmatch(r"[0-9]*-?", path):
            if path in ("0", "1", "2", "-"):
                continue
            path = f"/dev/fd/{path}"
            path = shell.disk.links.get(path, path)
        if descriptor not in ("", "0", "1", "2"):
            shell.disk.links[f"/dev/fd/{descriptor}"] = redirection.absolute(path)
        if socket := _SOCKET.match(path):
            redirection.record_host(socket[1])
            redirection.traits.add("downloads")
            if context.stdin is None:  # Another redirection may make it the input too.
                context = context._replace(stdin=redirection.unknown_output())
        elif ">" in operator:
            redirection.record_access("write", path)
        if "<" in operator:
            text = redirection.unknown_output() if socket else redirection.read(path)
            if descriptor in ("", "0"):
                context = context._replace(stdin=text, stdin_file=path)
        elif descriptor in ("", "1"):
            targets.append((path, operator.endswith(">>")))
    return context


def _perform(shell: Shell, command: Command, words: list[str], context: Context) -> str:
    if isinstance(command, Compound):
        return run_compound(shell, command, compound_words(shell, command, context), context)
    scope = shell.scope
    if (
        command.words
        and words[:1] != [command.words[0].source]
        and _is_computed(command.words[0])
        and not (words and words[0] in shell.program_names)
    ):
        shell.gap("a program's name is known only at run time")
    while words and words[0] in ("noglob", "-") and shell.is_zsh(context):
        words = words[1:]
    if not command.assignments:
        output = run_program(shell, words, context, in_shell=True)
        if "=(" in command.source and words and words[0] in _DECLARES:
            _declare_arrays(shell, command, context)
        return output
    names = [name for each in command.assignments for name in (each.name, export_of(each.name))]
    before = {name: scope.choices(name) for name in names}
    for assignment in command.assignments:
        _assign(shell, assignment, context)
    if not words:
        return ""
    for assignment in command.assignments:
        scope.set(export_of(assignment.name), ())
    output = run_program(shell, words, context, in_shell=True)
    for name, choices in before.items():
        scope.set(name, *choices)
    return output


def _declare_arrays(shell: Shell, command: Simple, context: Context) -> None:
    for word in command.words:
        if len(word.parts) == 2 and isinstance(word.parts[1], Array) and "+=(" not in word.source:
            value = word._replace(parts=word.parts[1:])
            _assign(shell, Assignment(word.source, word.source.partition("=")[0], value), context)


def _is_computed(word: Word) -> bool:
    """Whether the name depends on a substitution, even one whose output can be guessed."""
    for part in reversed(word.parts):
        if isinstance(part, Text) and "/" in part.value:
            break
        if isinstance(part, Substitution):
            return True
    return False


def _assign(shell: Shell, assignment: Assignment, context: Context) -> None:
    name, parts = assignment.name, assignment.value.parts
    takes_effect = name.isupper() or assignment.subscript or assignment.appends
    if takes_effect and _ZSH_CODE_VARIABLE.fullmatch(name) and shell.is_zsh(context):
        shell.gap(f"zsh runs what `{name}` is set to")
    name = POSITIONAL if name == "argv" and shell.is_zsh(context) else name
    value: tuple[str, ...]
    if parts and isinstance(parts[0], Array):
        value = tuple(expand_words(shell, parts[0].words, context))
        if any(element.startswith("[") for element in value):
            value = _unordered(shell, name, *(re.sub(r"^\[[^\]]*+\]=", "", each) for each in value))
        value = Elements(shell.elements(name) + value if assignment.appends else value)
        if assignment.subscript:
            expand_text(shell, assignment.subscript.parts, context)
            value = _unordered(shell, name, *shell.elements(name), *value)
    else:
        text = expand_text(shell, parts, context)
        if text[:1] == "=" and re.match("=[^=]", assignment.value.unquoted) and shell.is_zsh(context):
            text = f"{shell.unknowns.new('folder')}/{text[1:]}"  # The program's path.
        if assignment.subscript:
            expand_text(shell, assignment.subscript.parts, context)
            value = _unordered(shell, name, *shell.elements(name), text)
        elif (
            assignment.appends
            and isinstance(before := shell.elements(name), Elements)
            and shell.is_zsh(context)
        ):
            value = Elements((*before, text))
        else:
            rest = (shell.scope.choices(name)[0] or ())[1:]
            rest = () if rest and shell.is_zsh(context) else rest
            value = (shell.value(name) + text if assignment.appends else text, *rest)
    shell.assign(name, value)
