"""Editors, debuggers and clients that have commands of their own, some of which reach the shell or files."""

import re

from chain.shell.invocation import Invocation
from chain.shell.programs.code import CHANGES_DATABASE, run_if_command

_ESCAPE = re.compile(
    r"^[ \t:]*+(?:(?:silent!?|r|read|w|%) ?)?(?:\\?!|\.?(?:shell|system|terminal|spawn) )(.+)"
    r"""|\bsystem\(['"]([^'"\n]*+)""",
    re.M,
)
_SAVE = re.compile(r"(?:^|\|)[ \t:]*+(?:wq?|write|saveas|\.output|\.once)!? +(?:>> *)?([^\s!|]+)", re.M)
_TRANSFER = re.compile(r"^[ \t@-]*+(?:m|re)?(put|get) +(?>-\w+ +)*+(\S+)(?: +(\S+))?", re.M)


def read_commands(call: Invocation, text: str) -> None:
    for found in _ESCAPE.finditer(text):
        run_if_command(call, found[1] or found[2])
    for path in _SAVE.findall(text):
        call.record_access("write", call.expand_home(path))
    for verb, source, target in _TRANSFER.findall(text) if "sends" in call.traits else ():
        if verb == "put":
            call.inputs.append(call.read(call.expand_home(source), recursive=True))
        else:
            call.record_access("write", call.expand_home(target or source.rpartition("/")[2]))


def console(call: Invocation) -> None:
    """It takes commands from its input and, as an editor does, from `+command`."""
    for text in (*call.inputs, *(word[1:] for word in call.words if word.startswith("+"))):
        read_commands(call, text)
    database, *statements = call.arguments.operands or [":memory:"]
    if call.name in ("sqlite3", "duckdb") and database != ":memory:":
        is_unknown = "${" in call.shell.unknowns.shown(" ".join(call.inputs))
        if is_unknown or CHANGES_DATABASE.search(" ".join((*statements, *call.inputs))):
            call.record_access("write", database)
