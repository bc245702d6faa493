"""Claude Code's tool calls, and its mods' own `$` calls, as the actions that policies judge."""

import shlex
from collections.abc import Iterator, Mapping

from authz.policy.actions import AccessFile, Action, FetchUrl, RunCommand, RunUnreadable, SpawnAgent, UseTool
from chain.errors import InputError
from chain.shell.facts import Verb
from chain.tools import ALIASES, TOOLS, Tool
from chain.trace import Call, Effect, Json

_PROCESS_CALLS = ("process.open", "process.run", "process.spawn")
#: For each `$` call on files, the fields that name them and what it does to them.
_FILE_CALLS: Mapping[str, Mapping[str, Verb]] = {
    "fs.read": {"path": "read"},
    "fs.list": {"path": "read"},
    "fs.write": {"path": "write"},
    "fs.remove": {"path": "delete"},
    "fs.rename": {"from": "delete", "to": "write"},
    "fs.copy": {"from": "read", "to": "write"},
}
#: The `$` calls that policies judge.
EFFECTS = (*_PROCESS_CALLS, "http.fetch", *_FILE_CALLS)

#: A process may be given more input than a command could hold. Past this, its input counts as unknown.
_MAX_STDIN = 50_000


def call_actions(call: Call) -> Iterator[Action]:
    name, fields = call.tool, call.input
    if name.startswith("mcp__"):
        server, _, short_name = name.removeprefix("mcp__").partition("__")
        yield UseTool(short_name, fields, server)
    else:
        yield UseTool(name, fields)
    tool = TOOLS.get(ALIASES.get(name, name)) or Tool()
    match tool.kind, tool.main:
        case "shell" | "monitor", str(field) if field in fields:
            yield RunCommand(_text(fields, field))
        case "read" | "edit", str(field):
            yield from _files({field: "read" if tool.kind == "read" else "write"}, fields)
        case "search", str(field):
            yield from _files({field: "read"}, {field: fields.get(field) or "."}, recursive=name == "Grep")
        case "fetch", str(field):
            yield FetchUrl(_text(fields, field))
        case "spawn", str(field):
            yield SpawnAgent(str(fields.get(field) or "general-purpose"))
    if name == "PowerShell" and "command" in fields:
        yield RunUnreadable("PowerShell is not understood")
    if tool.kind == "monitor" and isinstance(fields.get("ws"), Mapping):
        yield FetchUrl(_text(fields["ws"], "url"))
    yield from _files(tool.files, fields)


def effect_actions(effect: Effect) -> Iterator[Action]:
    """A mod's tool calls are not among these: each is a call of its own."""
    name, fields = effect.name, effect.input
    if name in _PROCESS_CALLS:
        options = fields.get("init") or fields
        command = shlex.join(fields["argv"])
        if stdin := options.get("stdin") or options.get("input"):
            command += f" <<< {shlex.quote(stdin)}" if len(stdin) <= _MAX_STDIN else ' <<< "$input"'
        yield RunCommand(command, options.get("cwd") or ".")
    elif name == "http.fetch":
        yield FetchUrl(_text(fields, "url"))
    else:
        yield from _files(_FILE_CALLS.get(name, {}), fields)


def _files(
    verbs: Mapping[str, Verb], fields: Mapping[str, Json], recursive: bool = False
) -> Iterator[Action]:
    for field, verb in verbs.items():
        value = fields.get(field)
        for path in value if isinstance(value, list) else [] if value is None else [value]:
            yield AccessFile(verb, _text({field: path}, field).strip(), recursive)


def _text(fields: Mapping[str, Json], name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        raise InputError(f"`{name}` is not text")
    return value
