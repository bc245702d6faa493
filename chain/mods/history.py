"""What a session has been through, as `$.session`, `$.command` and `$.agent` report it."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

from chain.plugins.plugin import Plugin
from chain.trace import Call, Json

#: Claude Code gives a mod no more than the newest of these.
_MAX_MESSAGES = 4096


class ToolUse(NamedTuple):
    """A call of the main loop. `result` is empty until it has one."""

    id: str
    call: Call
    result: dict[str, Json]


class History:
    def __init__(self) -> None:
        #: Each is a call, or a role with what it said.
        self.entries: deque[ToolUse | tuple[str, str]] = deque(maxlen=_MAX_MESSAGES)
        self.turns = 0
        #: The commands that mods have registered, under each name and alias.
        self.commands: dict[str, Json] = {}
        #: Those of them that are a Markdown file of a mod, and so come to a prompt.
        self.prompt_commands: set[str] = set()
        self.agents: dict[str, Json] = {}

    def keep_no_messages(self) -> None:
        """For a session in which no mod can ask for them, since the calls' inputs may be large."""
        self.entries = deque(maxlen=0)

    def register_command(self, mod: str, e: Json) -> Json:
        info = {"name": e.get("name"), "description": e.get("description"), "source": "plugin", "plugin": mod}
        aliases = e["aliases"] if isinstance(e.get("aliases"), list) else ()
        self.commands |= dict.fromkeys(map(str, (e.get("name"), *aliases)), info)
        return {"command": e.get("name")}

    def add_commands_in(self, plugin: Plugin) -> None:
        """Its `commands/NAME.md` and `skills/NAME/SKILL.md`."""
        if plugin.folder:
            skills = (path.parent.name for path in plugin.folder.glob("skills/*/SKILL.md"))
            for name in sorted((*(path.stem for path in plugin.folder.glob("commands/*.md")), *skills)):
                self.register_command(plugin.name, {"name": f"{plugin.name}:{name}", "description": ""})
                self.prompt_commands.add(f"{plugin.name}:{name}")

    def list_commands(self) -> list[Json]:
        return [info for name, info in self.commands.items() if name == info["name"]]

    def messages(self, e: Json) -> list[Json]:
        last = e["last"] if isinstance(e.get("last"), int) and e["last"] > 0 else _MAX_MESSAGES
        found = list(self._messages())[-last:]
        return list(map(_as_api, found)) if e.get("as") == "api" else found

    def _messages(self) -> Iterator[Json]:
        for entry in self.entries:
            if not isinstance(entry, ToolUse):
                yield {"role": entry[0], "text": entry[1], "toolUses": []}
                continue
            use = {"tool_use_id": entry.id, "tool": entry.call.tool, "input": entry.call.input}
            yield {"role": "assistant", "text": "", "toolUses": [use | entry.result]}
            if entry.result:
                result = {"tool_use_id": entry.id, "isError": False, **entry.result}
                yield {"role": "user", "text": "", "toolUses": [], "toolResults": [result]}


def _as_api(message: Json) -> Json:
    blocks = [{"type": "text", "text": message["text"]}] if message["text"] else []
    for use in message["toolUses"]:
        blocks.append(
            {"type": "tool_use", "id": use["tool_use_id"], "name": use["tool"], "input": use["input"]}
        )
    for each in message.get("toolResults", ()):
        ending = {"content": each.get("text", ""), "is_error": each["isError"]}
        blocks.append({"type": "tool_result", "tool_use_id": each["tool_use_id"], **ending})
    return {"role": message["role"], "content": blocks}
