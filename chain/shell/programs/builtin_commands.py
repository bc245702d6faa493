"""Built-in commands that change the shell's folder, variables or aliases."""

import re

from chain.shell.invocation import Invocation
from chain.shell.scope import FOLDER_STACK, POSITIONAL, Elements
from chain.shell.unknowns import MARK

_DECLARED = re.compile(r"(\w+)(?:(\+?=)(.*))?", re.S)


def cd(call: Invocation) -> None:
    shell, operands = call.shell, call.arguments.operands
    scope, before = shell.scope, shell.cwd
    stack = scope.choices(FOLDER_STACK)[0] or ()
    if call.name == "popd":
        target = stack[-1] if stack else "."
        scope.set(FOLDER_STACK, stack[:-1])
    elif not operands or operands[0] == "-":
        target = shell.value("OLDPWD" if operands else "HOME")
    elif len(operands) == 2 and shell.is_zsh(call.context):
        target = before.replace(operands[0], operands[1], 1)
    else:
        target = operands[0]
    if call.name == "pushd":
        shell.spend(len(stack))
        scope.set(FOLDER_STACK, (*stack, before))
    call.change_folder(target)
    shell.spend(len(shell.cwd))
    scope.set("OLDPWD", (before,))
    call.output = ""


def declare(call: Invocation) -> None:
    shell, flags = call.shell, call.arguments.flags
    if not call.arguments.operands and not flags & {"-f", "-F"}:
        call.traits.add("prints-environment")
        return
    if "-n" in flags and call.name != "export":
        shell.gap("one variable is made to stand for another")
    for operand in call.arguments.operands:
        if not (declared := _DECLARED.fullmatch(operand)):
            name = re.split(r"\W", operand)[0]
            if MARK in operand.partition("=")[0]:
                shell.environment.forget(f"`{call.name}` sets variables that are named only at run time")
            shell.assign(name, (shell.unknowns.computed(name, operand),))
            continue
        name, operator, value = declared.groups()
        if operator:
            value = shell.value(name) + value if operator == "+=" else value
            converts = flags & {"-i", "-l", "-u"} or (value.startswith("(") and flags & {"-a", "-A"})
            if converts and ("$(" in value or "`" in value):
                shell.gap("a declaration expands its value again")
            shell.assign(name, (shell.unknowns.computed(name, value) if converts else value,))
        elif call.name != "export":
            shell.scope.set(name, *shell.scope.choices(name), ("",))
        if call.name == "export" or "-x" in flags:
            if "-n" in flags or "+x" in call.words:
                shell.environment.withhold([name])
            else:
                shell.environment.export(name)
    call.output = None if "-p" in flags else ""


def unset(call: Invocation) -> None:
    if "-f" not in call.arguments.flags:
        for name in call.arguments.operands:
            if name.isidentifier():
                call.shell.scope.set(name, (" \t\n",) if name == "IFS" else ())
                call.shell.environment.withhold([name])
    call.output = ""


def set_positional(call: Invocation) -> None:
    if len(call.words) == 1:
        call.traits.add("prints-environment")
        return
    for word in call.words[1 : len(call.words) - len(call.arguments.operands)]:
        if (name := word.partition("o")[2]) and word[0] in "-+" and call.shell.is_zsh(call.context):
            call.shell.set_option(name, on=word[0] == "-")  # Zsh takes `-oNAME` too.
    for option in call.arguments.options:
        if option.written == "-a" or option.value == "allexport":
            call.shell.environment.export_all(call.words[option.position + 1].startswith("-"))
        elif option.value and call.shell.is_zsh(call.context):
            call.shell.set_option(option.value, on=call.words[option.position + 1].startswith("-"))
    if "-A" in call.arguments.flags and call.arguments.operands and call.shell.is_zsh(call.context):
        name, *elements = call.words[2:]
        call.shell.assign(name, Elements(elements[elements[:1] == ["--"] :]))
    elif call.arguments.operands or "--" in call.arguments.flags:
        call.shell.scope.set(POSITIONAL, tuple(call.arguments.operands))
    call.output = ""


def shift(call: Invocation) -> None:
    shell, count = call.shell, (call.arguments.operands or ["1"])[0]
    call.output = ""
    if set(shell.scope.choices(POSITIONAL)) <= {(), ("--",)}:
        shell.scope.set(
            POSITIONAL, *dict.fromkeys(((), *(shell.scope.choices(POSITIONAL) if count != "1" else ())))
        )
        return
    elements = shell.elements(POSITIONAL)
    shell.spend(len(elements))
    if re.fullmatch("[0-9]{1,9}", count) and not any(MARK in each for each in elements[: int(count)]):
        shell.scope.set(POSITIONAL, elements[int(count) :] if int(count) <= len(elements) else elements)
    else:
        shell.scope.set(POSITIONAL, (shell.unknowns.new("@", shell.unknowns.origins(" ".join(elements))),))


def read(call: Invocation) -> None:
    """Any line of the input may be the one that is read."""
    shell, text = call.shell, call.context.stdin or ""
    names = [*call.arguments.operands, *call.arguments.values("-a")] or ["REPLY", "MAPFILE"]
    origins = shell.unknowns.origins(text)
    unknown = shell.unknowns.new("line", origins) if MARK in text else shell.unknowns.computed("line")
    lines = [line.strip() for line in text.splitlines()]
    plain = call.name == "read" and len(names) == 1 and call.arguments.flags <= {"-r", "-d"}
    if "?" in "".join(names) and shell.is_zsh(call.context):  # A prompt follows a `?`.
        names = [name.partition("?")[0] for name in names]
    if call.name == "read" and not plain and call.arguments.flags <= {"-r", "-A", "-a"}:
        _read_fields(call, names, lines, unknown)
        names = []
    for name in filter(str.isidentifier, names):
        shell.scope.set(name, *((line,) for line in dict.fromkeys([unknown, *lines] if plain else [unknown])))
        shell.environment.assigned(name)
    shell.check_subscripts(text)
    shell.tests += 1
    call.output = ""


def _read_fields(call: Invocation, names: list[str], lines: list[str], unknown: str) -> None:
    """Each name gets one field of a line and the last gets the rest, or else an array gets them all."""
    shell, is_array = call.shell, not call.arguments.flags.isdisjoint(("-a", "-A"))
    rows = [line.split(None, -1 if is_array else len(names) - 1) for line in lines]
    for at, name in enumerate(names):
        values = (Elements(row) if is_array else tuple(row[at : at + 1]) for row in rows)
        if name.isidentifier():
            shell.scope.set(name, *dict.fromkeys([(unknown,), *filter(None, values)]))
            shell.environment.assigned(name)


def let(call: Invocation) -> None:
    call.shell.evaluate(" ".join(call.words[1:]))
    call.output = ""


def alias(call: Invocation) -> None:
    for operand in call.arguments.operands:
        name, equals, text = operand.partition("=")
        if equals:
            call.shell.aliases.setdefault(name, {})[text] = None
