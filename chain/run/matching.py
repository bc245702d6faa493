"""Which hooks hear an event: name patterns and matchers, as Claude Code reads them."""

import json
from collections.abc import Callable, Mapping
from functools import lru_cache

from chain.mods.hooks import Regex
from chain.trace import Call, Json

#: Keys that share the top level of `tool.call` with the tool's own arguments.
ENVELOPE = frozenset({"tool", "tool_use_id", "agentId", "consent"})


def pattern_fits(pattern: str, event: str) -> bool:
    """Whether `name`, `namespace.*`, `*` or the negation of one selects the event."""
    if event == "tool.run":
        # The engine raises it only for hooks that name it.
        return pattern == event
    if pattern.startswith("!"):
        return not pattern_fits(pattern[1:], event)
    return pattern == event or (pattern.endswith("*") and event.startswith(pattern[:-1]))


def matcher_fits(matcher: Json, e: Json) -> bool:
    """Whether an event's input fits a hook's matcher. No matcher fits everything."""
    return matcher is None or _fits(matcher, e)


def _fits(matcher: Json, value: Json) -> bool:
    if isinstance(matcher, str) and isinstance(value, str):
        return matcher == value
    if isinstance(matcher, list):
        return any(_fits(choice, value) for choice in matcher)
    if isinstance(value, list):
        return any(_fits(matcher, item) for item in value)
    if isinstance(matcher, dict):
        return isinstance(value, dict | Mapping) and all(
            key in value and _fits(part, value[key]) for key, part in matcher.items()
        )
    if isinstance(matcher, Regex):
        return not isinstance(value, Mapping) and regex_finds(
            matcher, value if isinstance(value, str) else json.dumps(value)
        )
    # JavaScript's `===` tells true from 1.
    return bool(matcher == value) and isinstance(matcher, bool) == isinstance(value, bool)


def regex_finds(regex: Regex, text: str) -> bool:
    """JavaScript's `regex.test(text)`. An expression that does not compile finds nothing."""
    return _finder(regex)(_without_lone_surrogates(text)) is not None


def _without_lone_surrogates(text: str) -> str:
    """JSON and JavaScript allow half a surrogate pair, which regress cannot be given."""
    return text.encode(errors="replace").decode()


@lru_cache(maxsize=4096)
def _finder(regex: Regex) -> Callable[[str], object]:
    import regress

    source = f"^(?:{regex.source})" if "y" in regex.flags else regex.source
    try:
        return regress.Regex(
            _without_lone_surrogates(source), "".join(flag for flag in regex.flags if flag in "imsuv")
        ).find
    except regress.RegressError:
        return lambda _text: None


def event_input(event: str, call: Call, use_id: str | None = None) -> dict[str, Json]:
    """A call as the input of one of its events. Each keeps the arguments in a different place."""
    if event == "classic.PermissionRequest":
        return {
            "hook_event_name": "PermissionRequest",
            "tool_name": call.tool,
            "tool_input": dict(call.input),
        }
    if event in ("tool.check", "tool.judge"):
        e: dict[str, Json] = {"tool": call.tool, "input": dict(call.input)}
    else:
        e = {**call.input, "tool": call.tool}
    if use_id is not None:
        e["tool_use_id"] = use_id
    if call.agent is not None:
        e["agentId"] = call.agent
    return e


def arguments_in(event: str, e: Mapping[str, Json]) -> dict[str, Json]:
    """The tool's own arguments, back out of an event's input."""
    if event == "classic.PermissionRequest":
        return dict(e.get("tool_input") or {})
    if event in ("tool.check", "tool.judge"):
        return dict(e.get("input") or {})
    return {key: value for key, value in e.items() if key not in ENVELOPE}
