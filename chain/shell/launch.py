"""Works out what one program does with its arguments, and follows whatever it starts."""

import re
import shlex
from typing import TYPE_CHECKING

from chain.shell.context import Context
from chain.shell.disk import is_pattern
from chain.shell.facts import Run
from chain.shell.invocation import Invocation
from chain.shell.scope import CWD, export_of
from chain.shell.unknowns import COMPUTED, MARK

if TYPE_CHECKING:
    from chain.shell.interpreter import Interpreter

_SETTING = re.compile(r"([^=/\s]+)=(.*)", re.S)
_OTHER_INTERPRETER = re.compile(r"#!(?!.*sh\b)")
_SEARCH_PATH = ("~/.local/bin", "~/bin", "/usr/local/bin", "/usr/bin", "/bin")


def launch(shell: "Interpreter", words: list[str], context: Context, *, in_shell: bool = False) -> str:
    """Records a run and returns its output. Only `in_shell` do functions and aliases apply."""
    if not words:
        return ""
    shell.descend()
    shell.spend(sum(map(len, words)))
    call = Invocation(shell, words, context)
    index = len(shell.runs)
    shell.runs.append(Run(""))  # A program comes before those that it starts.
    _check_name(call)
    if shell.disk.contents:
        _follow_own_file(call)
    shell.describe(call)
    if "tests" in call.traits:
        shell.tests += 1
    output = call.unknown_output() if call.output is None else call.output
    for path in call.written:
        call.store(path, call.unknown_output())
    shell.runs[index] = call.as_run()
    if in_shell and words[0] in shell.functions:
        output = shell.call(words[0], words[1:], context)
    if in_shell and words[0] in shell.aliases:
        output = shell.uncertain(output + expand_alias(call, words[0], words[1:]))
    shell.depth -= 1
    return output


def start(call: Invocation, words: list[str]) -> None:
    """Follows a command that a wrapper starts, after any `NAME=value` before it."""
    shell, mark = call.shell, call.shell.scope.mark()
    skipped = 0
    while skipped < len(words) and (setting := _SETTING.fullmatch(words[skipped])):
        shell.assign(setting[1], (setting[2],))
        shell.scope.set(export_of(setting[1]), ())
        skipped += 1
    if words[skipped:]:
        shell.step(0)
        call.add_output(launch(shell, words[skipped:], call.inner_context()))
    if "keeps-shell" not in call.traits:
        shell.scope.undo(mark)


def expand_alias(call: Invocation, name: str, arguments: list[str]) -> str:
    shell = call.shell
    if name in shell.active:
        return ""
    shell.active.add(name)
    texts = list(shell.aliases[name])
    if any(text.endswith(" ") for text in texts) and arguments[:1] and arguments[0] in shell.aliases:
        shell.gap("one alias expands another")
    outputs = [shell.code(f"{text} {shlex.join(arguments)}", call.context) for text in texts]
    shell.active.discard(name)
    return "".join(outputs)


def change_folder(call: Invocation, path: str) -> None:
    call.shell.scope.set(CWD, (call.absolute(path),))


def _check_name(call: Invocation) -> None:
    shell, path = call.shell, call.words[0]
    if MARK in call.name or is_pattern(call.name):
        call.runs_as_code(path)
        shell.gap("a program's name is known only at run time")
    elif MARK in path and COMPUTED in shell.unknowns.origins(path).labels:
        call.runs_as_code(path)
    if "redefines-program" in call.traits:
        shell.gap("a program's name is bound to another")


def _follow_own_file(call: Invocation) -> None:
    """The program may be a file that an earlier part of the command made."""
    disk, path = call.shell.disk, call.words[0]
    if "/" in path:
        content = call.made_here(path)
        if content is not None and _OTHER_INTERPRETER.match(content):
            call.runs_as_code(content)
        elif content is not None:
            call.run_script(content, call.words)
    elif path in disk.names:
        # A wrapper like `uv run` also finds a name in the working folder.
        for folder in (*_SEARCH_PATH, ".") if call.context.via else _SEARCH_PATH:
            call.runs_as_code(disk.contents.get(call.absolute(call.from_home(f"{folder}/{path}")), ""))
