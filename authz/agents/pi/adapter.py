"""How pi gets the hook, keeps its transcripts, and is driven in a trial."""

import json
from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path

from authz.agents.adapter import Adapter, Caveat, Opening, Trial
from authz.agents.config import CONFIG_FILE, MAX_OUTPUT, Config
from authz.agents.pi.tools import MAX_USD, call_of, other_readings
from authz.log.records import object_in
from chain.errors import InputError
from chain.jsontext import lookup
from chain.machine import Machine
from chain.trace import Call, Json

_HEADING = "// Written by `lastword deploy --agent pi`, which replaces any change.\n"
_PERSONAL = Caveat(
    "user-install",
    "pi has no managed settings. `--no-extensions`, another agent folder, or a trusted project that excludes "
    "the extension turns lastword off.",
    "Use Claude Code or Codex where it must hold against the user.",
)


class Pi(Adapter):
    name = title = "pi"
    scope = "user"
    call_of = staticmethod(call_of)
    other_readings = staticmethod(other_readings)
    entry_point = "authz.agents.pi.server"
    no_transcript = "--no-session"
    shell_tool = ("bash", "command")

    def settings_file(self, machine: Machine) -> str:
        return f"{_folder(machine)}/extensions/lastword.js"

    def hooked(self, text: str | None, start: str, folder: str, config: Config) -> str:
        if text and self.unhooked(text):
            raise InputError("this extension is not lastword's", hint="Give it another name.")
        command = [start, "run", "", self.entry_point, f"{folder}/{CONFIG_FILE}"]
        constants = {"COMMAND": command, "OBSERVE": config.observe, "REPAIR": config.repair(False, self.name)}
        constants["MAX_OUTPUT"] = MAX_OUTPUT
        lines = "".join(f"const {name} = {json.dumps(value)}\n" for name, value in constants.items())
        return _HEADING + lines + "\n" + Path(__file__).with_name("extension.js").read_text(encoding="utf-8")

    def unhooked(self, text: str) -> str | None:
        return None if _HEADING.strip() in text else text

    def caveats(self, machine: Machine, config: Config) -> Iterator[Caveat]:
        path = self.settings_file(machine)
        names = (path, "extensions/lastword.js", "./extensions/lastword.js", "lastword.js")
        for file in (f"{_folder(machine)}/settings.json", f"{machine.project}/.pi/settings.json"):
            listed = lookup(object_in(machine.files.read(file) or b""), "extensions")
            for entry in map(str, listed if isinstance(listed, list) else ()):
                pattern = entry[1:].replace("~", machine.home, 1)
                if entry.startswith(("-", "!")) and any(fnmatchcase(name, pattern) for name in names):
                    message = f"`{entry}` under `extensions` keeps pi from loading lastword."
                    yield Caveat("hook-off", message, "Take it out.", file, file.startswith(_folder(machine)))
        yield _PERSONAL

    def opening(self, line: Mapping[str, Json]) -> Opening | None:
        match line:
            case {"type": "session", "id": str(session), "cwd": str(cwd)}:
                return Opening(session, cwd)
        return None

    def calls_in(self, line: Mapping[str, Json]) -> Iterator[tuple[Call, str]]:
        is_models = line.get("type") == "message" and lookup(line, "message", "role") == "assistant"
        for block in line["message"]["content"] if is_models else ():
            match block:
                case {"type": "toolCall", "name": str(tool), "arguments": dict(fields)}:
                    yield call_of(tool, fields), "."
                case {"type": "toolCall"}:
                    raise ValueError("a call has no name or no arguments")

    def cost_in(self, line: Mapping[str, Json]) -> float:
        usd = lookup(line, "message", "usage", "cost", "total")
        return usd if isinstance(usd, int | float) and 0 < usd < MAX_USD else 0

    def trial(self, model_url: str, scratch: str) -> Trial:
        cost = {"input": 1, "output": 1, "cacheRead": 0, "cacheWrite": 0}
        model = {"id": "scripted", "name": "scripted", "input": ["text"], "cost": cost, "reasoning": False}
        models = [{**model, "contextWindow": 10**9, "maxTokens": 1000}]
        provider = {"baseUrl": model_url, "api": "openai-completions", "apiKey": "none", "models": models}
        file = Path(scratch, "model.js")
        file.write_text(f"export default (pi) => pi.registerProvider('scripted', {json.dumps(provider)})\n")
        arguments = ["--offline", "-e", str(file), "--model", "scripted/scripted"]
        return Trial([*arguments, "-p", "go"], {})

    def model_reply(self, request: Json, call: tuple[str, str, Json] | None) -> list[Json]:
        delta: Json = {"role": "assistant", "content": "done"}
        if call:
            function = {"name": call[1], "arguments": json.dumps(call[2])}
            made = {"index": 0, "id": call[0], "type": "function", "function": function}
            delta = {"role": "assistant", "tool_calls": [made]}
        choice = {"index": 0, "delta": delta, "finish_reason": "tool_calls" if call else "stop"}
        return [{"choices": [choice], "usage": {"prompt_tokens": 10_000, "completion_tokens": 0}}]

    def results_in(self, request: Json) -> dict[str, Json]:
        return {m["tool_call_id"]: m["content"] for m in request["messages"] if m["role"] == "tool"}


def _folder(machine: Machine) -> str:
    given = machine.env.get("PI_CODING_AGENT_DIR") or "~/.pi/agent"
    return machine.files.absolute(machine.home + given[1:] if given[0] == "~" else given, machine.project)
