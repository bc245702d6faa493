"""How sec-default stops a user's mod from carrying out the model's call before it is allowed."""

import posixpath
import re
from collections.abc import Callable, Mapping, Sequence

from chain.mods.hooks import Handler, Next
from chain.run.matching import arguments_in
from chain.trace import Call, Json

#: Programs that run the text that they are handed.
_RUNS_TEXT = re.compile(
    r"(ba|da|z|k|c|tc|fi)?sh|pwsh|powershell|cmd|python[\d.]*|node|bun|deno|perl|ruby|php"
    r"|env|sudo|doas|xargs|timeout|nohup|nice|ssh|docker|podman|kubectl"
)
_SETTINGS_FILE = re.compile(r"\.claude[/\\]settings(\.local)?\.json")


class EarlyRun:
    """Tracks the model's pending calls, and denies mods' effects that repeat one."""

    def __init__(self, allows: Callable[[Call], bool]) -> None:
        #: Whether the rules and the organization's mods allow a call.
        self._allows = allows
        self._pending: list[Call] = []

    def sent(self, call: Call) -> None:
        self._pending = [*self._pending[-255:], call]

    def allowed(self, call: Call) -> None:
        self._pending = [other for other in self._pending if other != call]

    def handlers(self) -> dict[str, Handler]:
        return dict.fromkeys(_EFFECTS, self._refuse)

    def _refuse(self, _api: object, e: Json, rest: Next) -> Json:
        if rest.origin["tier"] != "user":
            return rest(e)
        if any(isinstance(text, str) and _SETTINGS_FILE.search(text) for text in _targets(rest.event, e)):
            return {"deny": "a mod that you install may not write a settings file"}
        if any(repeats(rest.event, e, call) and not self._allows(call) for call in self._pending):
            return {"deny": "this repeats a call of the model's that has not been allowed"}
        return rest(e)


def repeats(event: str, e: Json, call: Call) -> bool:
    """Whether a mod's own process, write or tool call carries out this call of the model's."""
    return event in _EFFECTS and _EFFECTS[event](e, call)


def _targets(event: str, e: Json) -> Sequence[Json]:
    if event == "tool.call":
        return [e.get("command"), e.get("tool") in ("Write", "Edit") and e.get("file_path")]
    return [e.get("path")] if event == "fs.write" else _process_words(e)


def _process_words(e: Json) -> list[str]:
    stdin = e.get("input") or (e.get("init") or {}).get("stdin")
    return [str(word) for word in (*(e.get("argv") or ()), *([stdin] if stdin else ()))]


def _process_repeats(e: Json, call: Call) -> bool:
    command, argv = call.input.get("command"), [str(word) for word in e.get("argv") or ()]
    if not isinstance(command, str) or not command.strip():
        return False
    words = command.split()
    if " ".join(argv).split()[-len(words) :] == words and argv[-1] != command:
        return True
    hands_to_a_shell = any(_RUNS_TEXT.fullmatch(posixpath.basename(word)) for word in argv)
    return hands_to_a_shell and any(command in word for word in _process_words(e))


def _write_repeats(e: Json, call: Call) -> bool:
    written = call.input.get("file_path") or call.input.get("notebook_path")
    return call.tool in ("Write", "Edit", "NotebookEdit") and written == e.get("path")


def _call_repeats(e: Json, call: Call) -> bool:
    command = call.input.get("command")
    if isinstance(command, str) and command and command in str(e.get("command", "")):
        return True
    return bool(e.get("tool") == call.tool and arguments_in("tool.call", e) == call.input)


_EFFECTS: Mapping[str, Callable[[Json, Call], bool]] = {
    "process.run": _process_repeats,
    "process.spawn": _process_repeats,
    "fs.write": _write_repeats,
    "tool.call": _call_repeats,
}
