"""How Codex gets the hook, keeps its transcripts, and is driven in a trial."""

import json
import shlex
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import unquote

from authz.agents.adapter import Adapter, Caveat, Opening, Trial
from authz.agents.codex import requirements
from authz.agents.codex.tools import call_of
from authz.agents.config import CONFIG_FILE, Config
from authz.log.records import object_in
from chain.errors import InputError
from chain.jsontext import lookup
from chain.layout import find_program
from chain.machine import Machine
from chain.trace import Call, Json
from chain.versions import Version

#: Python gives neither status of itself, so nothing that is damaged can pass for a verdict.
GO_ON, STOP = 10, 12

_WAS_EMPTY = "# lastword found this file empty, and will leave it so.\n"
_SCRIPT = """#!/bin/sh
# Codex runs this before each tool call. Status 2 blocks it; a message on standard output would not.
exec >&2
set -- {arguments} $PPID "$PWD" {mode}
{start} ask $PPID "$@"
lastword_status=$?
case $lastword_status in {go_on} | {stop}) ;; *) {start} run '' "$@"; lastword_status=$? ;; esac
[ $lastword_status = {go_on} ] && exit 0
[ $lastword_status = {stop} ] || echo 'lastword: denied, because it is damaged. Have the user run {repair}.'
exit {blocks}
"""


class Codex(Adapter):
    name, title = "codex", "Codex"
    scope = "managed"
    call_of = staticmethod(call_of)
    entry_point = "authz.agents.codex.server"
    no_transcript = "--ephemeral"
    shell_tool = ("exec_command", "cmd")
    oldest = Version(0, 177, 3), "runs a call whose hook is missing or too slow"

    def settings_file(self, machine: Machine) -> str:
        return "/etc/codex/requirements.toml"

    def hooked(self, text: str | None, start: str, folder: str, config: Config) -> str:
        note = _WAS_EMPTY if text is not None and self.unhooked(text) == "" else ""
        bare, command = (text or "").replace(_WAS_EMPTY, ""), f"exec {shlex.quote(folder)}/hook"
        return note + requirements.with_hook(bare, command, observe=config.observe)

    def unhooked(self, text: str) -> str | None:
        bare = requirements.without_hook(text.replace(_WAS_EMPTY, ""))
        return bare if bare or not text or _WAS_EMPTY in text else None

    def files(self, start: str, folder: str, config: Config) -> dict[str, str]:
        script = _SCRIPT.format(
            start=shlex.quote(start),
            arguments=shlex.join([self.entry_point, f"{folder}/{CONFIG_FILE}"]),
            mode=f"{'observe' if config.observe else 'enforce'}{'' if config.baseline else '-no-baseline'}",
            repair=config.remedy(False, self.name),
            go_on=GO_ON,
            stop=STOP,
            blocks=0 if config.observe else 2,
        )
        return {"hook": script}

    def caveats(self, machine: Machine, config: Config) -> Iterator[Caveat]:
        if machine.os == "windows":
            yield Caveat("agent-unsupported", "Codex's hook needs /bin/sh.", "Use WSL.", refuses=True)
        if config.observe:
            return
        if old := self.too_old(*_installed_by_npm(machine)):
            yield old
        own = machine.env.get("CODEX_HOME") or f"{machine.home}/.codex"
        for folder in dict.fromkeys((own, f"{machine.project}/.codex")):
            for file in (f"{folder}/hooks.json", f"{folder}/config.toml"):
                if _hooks_in(machine, file):
                    yield Caveat(
                        "hooks-turned-off",
                        "Codex will run only managed hooks, since others could rewrite a passed call.",
                        f"Move the guards among these into policies, or into {self.settings_file(machine)}.",
                        file,
                    )
        for name in ("requirements.toml", "managed_config.toml", "config.toml", "hooks.json"):
            file = f"/etc/codex/{name}"
            if "PreToolUse" in _hooks_in(machine, file):
                message = "lastword does not see what another managed `PreToolUse` hook rewrites."
                yield Caveat("other-managed-hook", message, "Check that it sets no `updatedInput`.", file)

    def opening(self, line: Mapping[str, Json]) -> Opening | None:
        match line:
            case {"type": "session_meta", "payload": {"id": str(thread), "cwd": str(cwd), **rest}}:
                session = str(rest.get("session_id") or thread)
                return Opening(session, cwd, None if thread == session else thread)
        return None

    def calls_in(self, line: Mapping[str, Json]) -> Iterator[tuple[Call, str]]:
        match line.get("payload"):
            case {"type": "function_call", "name": str(tool), "arguments": str(arguments), **rest}:
                if (fields := object_in(arguments or "{}")) is None:
                    raise ValueError("a call's arguments are no object")
                space, command = str(rest.get("namespace") or ""), fields.get("cmd", fields.get("command"))
                if tool in ("exec_command", "shell_command", "shell"):
                    yield _command(command), str(fields.get("workdir") or ".")
                elif tool != "write_stdin":
                    yield call_of(f"{space}{'__' * space.startswith('mcp__')}{tool}", fields), "."
            case {"type": "function_call"}:
                raise ValueError("a call has no name or no arguments")
            case {"type": "custom_tool_call", "name": "apply_patch", "input": str(patch)}:
                yield Call("apply_patch", {"command": patch}), "."
            # The calls that a script in code mode makes are listed only once they have run.
            case {"type": "item_completed", "item": {"id": str(id), **item}} if id.startswith("exec-"):
                yield from _made_by_script(item)

    def trial(self, model_url: str, scratch: str) -> Trial:
        provider = {"name": "scripted", "base_url": model_url, "env_key": "SCRIPTED_KEY"}
        settings = ["model=gpt-5.5", "model_provider=scripted"]
        settings += (f"model_providers.scripted.{key}={value}" for key, value in provider.items())
        options = [word for setting in settings for word in ("-c", setting)]
        return Trial(["exec", "--skip-git-repo-check", *options, "go"], {"SCRIPTED_KEY": "none"})

    def model_reply(self, request: Json, call: tuple[str, str, Json] | None) -> list[Json]:
        item: Json = {
            "type": "message",
            "role": "assistant",
            "content": [{"type": "output_text", "text": "done"}],
        }
        if call and isinstance(call[2], str):
            item = {"type": "custom_tool_call", "call_id": call[0], "name": call[1], "input": call[2]}
        elif call:
            space, _, name = call[1].rpartition(".")
            item = {"type": "function_call", "call_id": call[0], "namespace": space or None, "name": name}
            item["arguments"] = json.dumps(call[2])
        ending = {"type": "response.completed", "response": {"id": "reply"}}
        return [{"type": "response.output_item.done", "item": item}, ending]

    def results_in(self, request: Json) -> dict[str, Json]:
        return {item["call_id"]: item["output"] for item in request["input"] if "output" in item}


def _installed_by_npm(machine: Machine) -> tuple[str, str | None]:
    """The release and its program, which is not run, since a user may own it and we may be root."""
    files = machine.files
    with suppress(InputError, OSError):
        if program := find_program(files, machine.home, machine.env, ["codex"]):
            package = object_in(files.read(f"{files.resolve(program).rsplit('/', 2)[0]}/package.json") or b"")
            if lookup(package, "name") == "@openai/codex":
                return str(lookup(package, "version")), program
    return "", None


def _hooks_in(machine: Machine, file: str) -> list[str]:
    """The events that a file hooks, but for lastword's own. None for one that Codex could not read either."""
    with suppress(InputError, ValueError, OSError):
        text = (machine.files.read(file) or b"").decode()
        value = (
            object_in(text) if file.endswith(".json") else requirements.parse(requirements.without_hook(text))
        )
        if isinstance(hooks := lookup(value, "hooks"), dict):
            return [event for event, groups in hooks.items() if groups and isinstance(groups, list)]
    return []


def _command(command: Json) -> Call:
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        is_script = len(command) == 3 and command[1] in ("-c", "-lc")
        command = command[2] if is_script else shlex.join(command)
    if not isinstance(command, str):
        raise ValueError("a command is no text")
    return Call("Bash", {"command": command})


def _made_by_script(item: Json) -> Iterator[tuple[Call, str]]:
    match item:
        case {"type": "CommandExecution", "command": command, "cwd": str(cwd)}:
            yield _command(command), unquote(cwd.removeprefix("file://"))
        case {"type": "McpToolCall", "server": str(server), "tool": str(tool)}:
            yield call_of(f"mcp__{server}__{tool}", item.get("arguments") or {}), "."
        case {"type": "FileChange", "changes": dict(changes)}:
            lines = []
            for path, change in changes.items():
                lines.append(f"*** {change['type'].title()} File: {path}")
                lines += [f"*** Move to: {change['move_path']}"] if change.get("move_path") else []
                lines += change.get("unified_diff", "").splitlines()
                lines += (f"+{line}" for line in change.get("content", "").splitlines())
            yield Call("apply_patch", {"command": "\n".join(lines)}), "."
