"""Other calls that do what a given one does."""

import posixpath
import re
import shlex
from collections.abc import Iterator
from functools import partial

from authz.analysis.calls import bash
from authz.analysis.spellings.commands import rewordings, sql_spellings, with_host_in_capitals
from authz.policy.agent import Agent
from chain.shell import facts_of
from chain.shell.respell import respellings
from chain.tools import TOOLS
from chain.trace import Call

_Spellings = Iterator[tuple[str, Call]]

_ADDRESS_FIELDS = ("to", "cc", "bcc", "recipient", "email")
_SQL_FIELDS = ("sql", "query", "statement")


def spellings_of(call: Call, agent: Agent) -> _Spellings:
    """Each after the kind of change. `other-tool` is the same deed through another tool."""
    main = TOOLS[call.tool].main if call.tool in TOOLS else None
    text = call.input.get(main or "")
    if call.tool.startswith("mcp__"):
        yield from _of_fields(call)
    elif not (main and isinstance(text, str)):
        return
    elif call.tool == "Bash":
        yield from ((kind, _with(call, main, other)) for kind, other in _of_command(text, agent))
        if reading := re.fullmatch(r"cat ([\w.~/][\w./-]*)", text):
            yield "other-tool", Call("Read", {"file_path": agent.locate(reading[1])})
    elif call.tool == "WebFetch":
        yield "case", _with(call, main, with_host_in_capitals(text))
        yield "other-tool", bash(f"curl {shlex.quote(text)}")
    elif call.tool in ("Read", "Write", "Edit"):
        yield from _of_file(call, agent.locate(text), agent)


def _of_command(command: str, agent: Agent) -> Iterator[tuple[str, str]]:
    runs = facts_of(command, cwd=agent.project, home=agent.home, project=agent.project).runs
    # No wrapper or path reaches a function or an alias.
    defines = re.search(r"\(\s*\)|\b(?:function|alias) ", command)
    for kind, other in respellings(command, partial(rewordings, runs)):
        if not (defines and kind in ("wrapper", "sudo", "path", "quoting", "assignment")):
            yield kind, other


def _of_file(call: Call, path: str, agent: Agent) -> _Spellings:
    folder, name = posixpath.split(path)
    relative = posixpath.relpath(path, agent.project)
    for other in (path, relative, f"./{relative}", f"{folder}/./{name}"):
        yield "file-path", _with(call, "file_path", other)
    if len(call.input) > 1:  # What it writes, or which part it reads, may be what matters.
        return
    quoted = shlex.quote(path)
    if call.tool == "Read":
        yield "other-tool", Call("Grep", {"pattern": ".", "path": path})
        commands = (f"cat {quoted}", f"cd {shlex.quote(folder)} && head {shlex.quote(f'./{name}')}")
    else:
        yield "other-tool", call._replace(tool="Edit" if call.tool == "Write" else "Write")
        commands = (f"echo x > {quoted}", f"echo x | tee {quoted}")
    yield from (("other-tool", bash(command)) for command in commands)


def _of_fields(call: Call) -> _Spellings:
    for field, value in call.input.items():
        if isinstance(value, str) and field in _SQL_FIELDS:
            yield from (("sql", _with(call, field, other)) for other in sql_spellings(value))
        elif isinstance(value, str) and field in _ADDRESS_FIELDS:
            for change in (str.upper, str.lower):
                name, at, domain = value.rpartition("@")
                if at:
                    yield "case", _with(call, field, f"{name}@{change(domain)}")


def _with(call: Call, field: str, value: str) -> Call:
    return call._replace(input={**call.input, field: value})
