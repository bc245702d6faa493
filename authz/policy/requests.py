"""Turns a tool call, or a mod's own `$` call, into the requests that policies judge."""

import shlex
from collections.abc import Container, Iterator, Mapping

from authz.policy.hosts import host_entity, url_entity
from authz.policy.model import Entity, Request
from authz.policy.paths import Paths
from chain.errors import InputError
from chain.machine import Machine
from chain.shell import facts_of
from chain.shell.facts import Access, Run, Verb
from chain.trace import Call, Effect, Json, Tier

MAX_REQUESTS = 100_000

_SHELL_TOOLS = frozenset(("Bash", "Monitor", "PowerShell"))
_AGENT_TOOLS = frozenset(("Agent", "Task"))
_PROCESS_CALLS = frozenset(("process.run", "process.spawn", "process.open"))

#: For each tool and `$` call, the fields that name files, and what it does to them.
_FILE_FIELDS: Mapping[str, Mapping[str, Verb]] = {
    "Read": {"file_path": "read"},
    "Write": {"file_path": "write"},
    "Edit": {"file_path": "write"},
    "MultiEdit": {"file_path": "write"},
    "NotebookEdit": {"notebook_path": "write"},
    "Grep": {"path": "read"},
    "Glob": {"path": "read"},
    "LSP": {"filePath": "read"},
    "Artifact": {"file_path": "read", "out_dir": "write"},
    "ArtifactData": {"file_path": "read", "out_dir": "write"},
    "SendFile": {"files": "read"},
    "SendUserFile": {"files": "read"},
    "Workflow": {"scriptPath": "read"},
    "fs.read": {"path": "read"},
    "fs.list": {"path": "read"},
    "fs.write": {"path": "write"},
    "fs.remove": {"path": "delete"},
    "fs.rename": {"from": "delete", "to": "write"},
    "fs.copy": {"from": "read", "to": "write"},
}
#: The `$` calls that policies judge.
EFFECTS = (*sorted(_PROCESS_CALLS), "http.fetch", *(name for name in _FILE_FIELDS if "." in name))

#: These work in the current folder unless they are given another.
_SEARCH_TOOLS = frozenset(("Grep", "Glob"))

#: A process may be fed more than a command could hold. Past this, what it is fed counts as unknown.
_MAX_FED = 50_000


def check_count(requests: int) -> None:
    if requests > MAX_REQUESTS:
        raise InputError(f"it names more than {MAX_REQUESTS:,} programs, paths and hosts")


def mod_entity(mod: str, tier: Tier) -> Entity:
    name, _, marketplace = mod.rpartition("@") if "@" in mod else (mod, "", "")
    return Entity("Mod", mod, {"name": name, "marketplace": marketplace, "tier": tier})


def principal_of(call: Call, tier: Tier) -> Entity:
    if call.mod:
        return mod_entity(call.mod, tier)
    return Entity("Agent", call.agent) if call.agent else Entity("Model", "main")


class Requests:
    """Makes the requests of work done in one folder, for the `wanted` actions only.

    Its methods raise InputError for input that has the wrong shape or is past a limit.
    """

    __slots__ = ("_cwd", "_machine", "_paths", "_wanted")

    def __init__(self, machine: Machine, paths: Paths, cwd: str | None, wanted: Container[str]) -> None:
        self._machine = machine
        self._paths = paths
        self._cwd = machine.files.absolute(cwd, machine.project) if cwd else machine.project
        self._wanted = wanted

    def of_call(self, call: Call, running_agents: int = 0) -> Iterator[Request]:
        tool, fields = call.tool, call.input
        if "call" in self._wanted:
            yield self._tool(tool, fields)
        if tool in _SHELL_TOOLS and "command" in fields:
            yield from self._command(tool, _text(fields, "command"))
            if tool == "PowerShell":
                yield self._unreadable(tool, "PowerShell is not understood")
        if tool == "Monitor" and isinstance(fields.get("ws"), Mapping):
            yield self._url(tool, _text(fields["ws"], "url"))
        elif tool == "WebFetch":
            yield self._url(tool, _text(fields, "url"))
        elif tool in _AGENT_TOOLS:
            kind = Entity("AgentType", str(fields.get("subagent_type") or "general-purpose"))
            yield Request("spawn", kind, {"tool": tool, "cwd": self._cwd, "runningAgents": running_agents})
        elif tool in _FILE_FIELDS:
            here = {"path": fields.get("path") or "."} if tool in _SEARCH_TOOLS else None
            yield from self._files(tool, here or fields)

    def of_effect(self, effect: Effect) -> Iterator[Request]:
        """A mod's tool calls are not among these: each is a call of its own."""
        name, fields = effect.name, effect.input
        if name in _PROCESS_CALLS:
            start = fields.get("init") or fields
            command = shlex.join(fields["argv"])
            if fed := start.get("stdin") or start.get("input"):
                command += f" <<< {shlex.quote(fed)}" if len(fed) <= _MAX_FED else ' <<< "$input"'
            cwd = self._machine.files.absolute(start.get("cwd") or ".", self._cwd)
            yield from Requests(self._machine, self._paths, cwd, self._wanted)._command(name, command)
        elif name == "http.fetch":
            yield self._url(name, _text(fields, "url"))
        elif name in _FILE_FIELDS:
            yield from self._files(name, fields)

    def _tool(self, tool: str, fields: Mapping[str, Json]) -> Request:
        server, _, name = (
            tool.removeprefix("mcp__").partition("__") if tool.startswith("mcp__") else ("", "", tool)
        )
        entity = Entity("Tool", tool, {"name": name, "server": server}, tags=fields)
        return Request("call", entity, {"tool": tool, "cwd": self._cwd})

    def _url(self, tool: str, url: str) -> Request:
        context = {"tool": tool, "cwd": self._cwd, "program": "", "remote": False}
        return Request("fetch", url_entity(url), context)

    def _files(self, tool: str, fields: Mapping[str, Json]) -> Iterator[Request]:
        for field, verb in _FILE_FIELDS[tool].items():
            value = fields.get(field)
            for written in value if isinstance(value, list) else [] if value is None else [value]:
                path = _text({field: written}, field).strip()
                path = self._machine.locate(path) if path[:2] in ("~", "~/", "~\\") else path
                for spelling in self._paths.spellings(self._machine.files.absolute(path, self._cwd)):
                    yield from self._access(tool, "", Access(verb, spelling, recursive=tool == "Grep"))

    def _command(self, tool: str, command: str) -> Iterator[Request]:
        machine = self._machine
        facts = facts_of(
            command,
            cwd=self._cwd,
            home=machine.home,
            project=machine.project,
            env=machine.env,
            files=machine.files,
        )
        if facts.refusal:
            raise InputError(facts.refusal)
        runs = dict.fromkeys(facts.runs)
        check_count(sum(1 + len(run.accesses) + len(run.fetches) for run in runs))
        for run in runs:
            if run.program:
                yield self._run(tool, run)
            for access in run.accesses:
                yield from self._access(tool, run.program, access)
            for host, url in run.fetches if "fetch" in self._wanted else ():
                context = {"tool": tool, "cwd": self._cwd, "program": run.program, "remote": run.remote}
                yield Request("fetch", host_entity(host, url), context)
        for gap in facts.gaps:
            yield self._unreadable(tool, gap)

    def _unreadable(self, tool: str, why: str) -> Request:
        return self._run(tool, Run("", words=(why,)))

    def _run(self, tool: str, run: Run) -> Request:
        attributes = {
            "name": run.program,
            "subcommand": run.subcommand,
            "flags": run.flags,
            "options": run.options,
            "operands": run.operands,
            "line": " ".join(run.words),
            "wrappers": run.via,
            "fedBy": run.fed_by,
            "traits": run.traits,
        }
        context = {"tool": tool, "cwd": self._cwd, "remote": run.remote}
        return Request("run", Entity("Program", run.program, attributes), context)

    def _access(self, tool: str, program: str, access: Access) -> Iterator[Request]:
        action = "read" if access.verb == "read" else "write"
        if action not in self._wanted:
            return
        context = {
            "tool": tool,
            "cwd": self._cwd,
            "program": program,
            "remote": access.remote,
            "recursive": access.recursive,
        }
        if action == "write":
            context["deletes"] = access.verb == "delete"
        # Cedar cannot ask what lies beneath a folder, so each named path there gets a request of its own.
        reaches_beneath = access.recursive or access.verb == "delete"
        for path in (access.path, *(self._paths.named_beneath(access.path) if reaches_beneath else ())):
            yield Request(action, self._paths.entity(path, remote=access.remote), context)


def _text(fields: Mapping[str, Json], name: str) -> str:
    if not isinstance(value := fields.get(name), str):
        raise InputError(f"`{name}` is not text")
    return value
