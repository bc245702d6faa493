"""The event that each `$` call raises, made from the call's arguments."""

from collections.abc import Mapping

from chain.jsontext import lookup
from chain.mods.hooks import RejectedError
from chain.trace import Json

#: The fields that a call's arguments become, in order. `...` is an object whose own fields are taken,
#: and a final `?` marks a field that may be left out. A call that is not listed takes one such object.
_ARGUMENTS = {
    "audio.play": "clip ...",
    "audio.speak": "text ...",
    "clock.after": "ms",
    "clock.every": "ms",
    "clock.sleep": "ms",
    "env.get": "name",
    "env.set": "name value?",
    "fs.copy": "from to",
    "fs.exists": "path",
    "fs.list": "path?",
    "fs.read": "path ...",
    "fs.remove": "path ...",
    "fs.rename": "from to",
    "fs.stat": "path ...",
    "fs.write": "path text ...",
    "http.fetch": "url init?",
    "mcp.call": "server tool args? ...",
    "mcp.connect": "server",
    "model.classify": "text labels options?",
    "process.run": "argv init?",
    "session.redact": "text",
    "state.set": "... value ...",
    "store.delete": "key ...",
    "store.get": "key ...",
    "store.set": "key value ...",
    "ui.ask": "question options?",
    "ui.cancelNotify": "key",
    "ui.invalidate": "event ...",
    "ui.log": "text ...",
    "ui.notice": "tool_use_id text?",
    "ui.notify": "text ...",
    "ui.status": "text?",
    "ui.toast": "text? ...",
    "wasm.compile": "source",
}
_DEFAULTS: Mapping[str, Mapping[str, Json]] = {
    "audio.play": {"shouldLoop": False},
    "fs.list": {"path": "."},
    "fs.read": {"as": "text"},
    "fs.stat": {"resolve": False},
    "mcp.call": {"args": {}},
    "prompt.fill": {"mode": "replace"},
    "ui.close": {"origin": {"kind": "plugin"}},
    "ui.log": {"to": "transcript"},
}
_TYPES: Mapping[str, type | tuple[type, ...]] = {
    **dict.fromkeys(("from", "key", "name", "path", "question", "server", "to", "url"), str),
    "argv": list,
    "init": dict,
    "labels": list,
    "ms": (int, float),
}

#: A call that streams raises the event of the call that does not.
STREAMS = {"http.stream": "http.fetch", "model.stream": "model.complete"}

#: Calls that raise one of the engine's own events. Their result is not wrapped as `{"value": ...}`.
UNWRAPPED = frozenset(
    {
        *("agent.spawn", "command.run", "config.set", "tool.call", "tool.check"),
        *("prompt.compose", "prompt.fill", "prompt.submit", "prompt.suggest"),
        *("session.append", "session.compact", "session.load", "session.send"),
        *("ui.focus", "ui.render", "ui.scroll"),
        *("vcs.detect", "vcs.diff", "vcs.isolate", "vcs.list", "vcs.release", "vcs.status"),
    }
)


def event_of(name: str, arguments: list[Json]) -> dict[str, Json]:
    """The input of the event that `$.name(*arguments)` raises. Raises RejectedError on a wrong argument."""
    fields = _ARGUMENTS.get(name, "...").split()
    e = dict(_DEFAULTS.get(name, {}))
    for field, value in zip(fields, [*arguments, *[None] * len(fields)], strict=False):
        key = field.removesuffix("?")
        if value is None and (field == "..." or field != key):
            continue
        if field == "..." and isinstance(value, dict):
            e |= value
        elif field != "..." and isinstance(value, _TYPES.get(key, object)):
            e[key] = value
        else:
            raise RejectedError(
                f"$.{name} was not given {'an object' if field == '...' else f'a valid `{key}`'}"
            )
    return e


def value_of(name: str, e: Mapping[str, Json], result: Json) -> dict[str, Json]:
    """What a call gives its mod for its event's result: `{"value": ...}`, or `{}` for `undefined`.

    Raises RejectedError where the call rejects.
    """
    if name in UNWRAPPED:
        return {"value": result}
    if name == "ui.ask":
        if not isinstance(answer := lookup(result, "result", "answers", e["question"]), str):
            raise RejectedError(f"$.ui.ask: no answer ({lookup(result, 'deny') or 'it was dismissed'})")
        return {"value": answer}
    if not isinstance(result, Mapping):
        raise RejectedError(f"$.{name} was answered with neither a value nor a deny")
    if "deny" in result:
        raise RejectedError(f"$.{name}: denied: {result['deny']}")
    if name in STREAMS and isinstance(value := result.get("value"), Mapping):
        return {"value": {**value, "chunks": [{"text": value.get("text", "")}]}}
    if name == "store.get" and e.get("isVersioned"):
        return {"value": result}
    return {"value": result["value"]} if "value" in result else {}


def question_of(e: Mapping[str, Json]) -> dict[str, Json]:
    """`$.ui.ask` as the AskUserQuestion call that other mods see."""
    given = e.get("options")
    options = given if isinstance(given, dict) else {"options": given}
    labels = listed if isinstance(listed := options.get("options"), list) else ("Yes", "No")
    question = {
        "question": e["question"],
        "header": options.get("header", "Plugin"),
        "options": [{"label": label, "description": ""} for label in labels],
        "multiSelect": options.get("multiSelect", False),
    }
    return {"questions": [question], "tool": "AskUserQuestion", "tool_use_id": "toolu_plugin_question"}
