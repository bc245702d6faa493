"""The built-in commands and standard functions that only zsh has."""

import re
import shlex

from chain.shell.escapes import unescape
from chain.shell.invocation import Invocation
from chain.shell.programs.printing import formatted
from chain.shell.unknowns import MARK


def print_words(call: Invocation) -> None:
    arguments = call.arguments
    flags, words = arguments.flags, arguments.operands
    if "-P" in flags and re.search(r"\$\(|`", " ".join(words)):
        call.shell.gap("text is expanded as a prompt, which can run commands")
    if templates := arguments.values("-f"):
        call.output = formatted(call, templates[-1], *words)
    elif flags <= {"-r", "-R", "-n", "-l", "-N", "-v", "-u", "-", "--"}:
        separator = "\0" if "-N" in flags else "\n" if "-l" in flags else " "
        text = separator.join(words if flags & {"-r", "-R"} else map(unescape, words))
        call.output = text if flags & {"-n", "-v"} else text + "\n"
    for name in arguments.values("-v"):
        call.shell.assign(name, (call.unknown_output() if call.output is None else call.output,))
        call.output = ""


def setopt(call: Invocation) -> None:
    if "-m" in call.arguments.flags:
        call.shell.gap("options are set by a pattern")
    for name in call.arguments.operands:
        call.shell.set_option(name, on=call.name == "setopt")
    call.output = "" if call.words[1:] else None


def emulate(call: Invocation) -> None:
    shell, arguments = call.shell, call.arguments
    mark = shell.scope.mark()
    for mode in arguments.operands[:1]:
        for name in ("shwordsplit", "ksharrays"):
            shell.set_option(name, on=mode not in ("zsh", "csh"))
    for name in arguments.values("-o"):
        shell.set_option(name, on=True)
    for text in arguments.values("-c") + arguments.operands[1:]:
        call.runs_as_code(text)
        call.add_output(shell.code(text, call.inner_context()))
        shell.scope.widen(mark, shell.scope.changed(mark))


def zmv(call: Invocation) -> None:
    """It matches the first operand itself, and expands the second for each match."""
    shell, flags, operands = call.shell, call.arguments.flags, call.arguments.operands
    if len(operands) != 2:
        return
    from chain.shell.zsh_patterns import alternatives

    source, target = operands
    if re.search(r"\$\(|`", target):
        call.run_script(f': "{target}"')
    if "-n" in flags:
        return
    target = re.sub(rf"\$(?:\{{[^}}]*+\}}|\w++)|\*++|{MARK}\d+{MARK}", shell.unknowns.new("name"), target)
    program = (
        "cp" if "-C" in flags or call.name == "zcp" else "ln" if "-L" in flags or call.name == "zln" else "mv"
    )
    chosen = call.arguments.values("-p") + call.arguments.values("-P")
    for pattern in alternatives(shell, source):
        if chosen:
            call.run_script(f"{chosen[-1]} {shlex.join([pattern, target])}")
        else:
            call.start([program, "--", pattern, target])


def zargs(call: Invocation) -> None:
    """`zargs options -- items -- command`."""
    words = call.words[1:]
    if words.count("--") < 1:
        return
    if words.count("--") > 1 and words[0].startswith("-"):
        words = words[words.index("--") + 1 :]
    end = words.index("--")
    items, command = words[:end], words[end + 1 :]
    if "{}" in "".join(command):
        for item in items:
            call.start([word.replace("{}", item) for word in command])
    elif command:
        call.start(command + items)
