"""What each event lets a hook pass on and answer, and what an answer says about the call."""

from collections.abc import Callable, Mapping

from chain.jsontext import lookup
from chain.trace import Answer, Json

_VERDICT_TEXTS = ("reason", "rule", "hook", "setting")
_DECISIONS = (("decision",), ("permissionDecision",), ("behavior",), ("decision", "behavior"))
_ALLOWED = Answer("allow")


def shape_fault(event: str, result: Json) -> str | None:
    """Why Claude Code would skip a hook that returned this, if it would."""
    if check := _SHAPES.get(event):
        return check(result) if isinstance(result, dict) else "no result object"
    return "no result" if result is None else None


def ignored_refusal(event: str, result: Json, heard: Json) -> str | None:
    """Why a hook's own refusal does nothing: the classic events pass over keys that they do not know."""
    if event not in ("classic.PreToolUse", "classic.PermissionRequest"):
        return None
    if all(each in _refusals(heard) for each in _refusals(result)):
        return None
    # An allow or an ask beside the refusal may have been copied from beneath.
    if (answer := answer_in(event, result)) and answer.decision == "deny":
        return None
    return "answered in the wrong shape (a refusal that Claude Code ignores on this event)"


def _refusals(result: Json) -> list[Json]:
    """The values that refuse, in the shape of any event or of a settings hook's output."""
    parts = result, lookup(result, "hookSpecificOutput")
    texts = (lookup(part, key) for part in parts for key in ("block", "deny"))
    decisions = (lookup(part, *path) for part in parts for path in _DECISIONS)
    return [*filter(None, texts), *(each for each in decisions if each in ("block", "deny"))]


def _call_fault(result: Mapping[str, Json]) -> str | None:
    if "deny" not in result:
        if "" in (result.get("context") or ()):
            return "an empty `context` entry"
        return None if "result" in result else "neither `deny` nor `result`"
    if not isinstance(result["deny"], str):
        return "a `deny` that is not a string"
    return "both `deny` and `result`" if "result" in result else None


def _verdict_fault(result: Mapping[str, Json]) -> str | None:
    if result.get("decision") not in ("allow", "ask", "deny"):
        return "no `decision` of allow, ask or deny"
    return _text_fault(result, *_VERDICT_TEXTS)


def _text_fault(result: Mapping[str, Json], *keys: str) -> str | None:
    odd = [key for key in keys if not isinstance(result.get(key, ""), str)]
    return f"a `{odd[0]}` that is not a string" if odd else None


def _permission_fault(result: Mapping[str, Json]) -> str | None:
    return None if isinstance(result.get("decision", {}), Mapping) else "a `decision` that is not an object"


def _admission_fault(result: Mapping[str, Json]) -> str | None:
    if "refuse" in result:
        return _text_fault(result, "refuse")
    return None if result.get("allow") is True else "neither `allow` nor `refuse`"


_SHAPES: Mapping[str, Callable[[Mapping[str, Json]], str | None]] = {
    "tool.call": _call_fault,
    "tool.run": _call_fault,
    "tool.check": _verdict_fault,
    "tool.judge": _verdict_fault,
    "classic.PreToolUse": lambda result: _text_fault(result, "deny", "ask"),
    "classic.PermissionRequest": _permission_fault,
    "plugin.register": _admission_fault,
}


def next_input(event: str, received: Json, passed: Json) -> Json:
    """What the hooks beneath get from `next(passed)`. Raises ValueError where `next` rejects."""
    if passed is received or passed == received:
        return received
    if not isinstance(passed, Mapping):
        raise ValueError("next() was not given the event")
    restored: tuple[str, ...]
    if event == "tool.run":
        pinned, restored = tuple({**received, **passed}), ("tool_use_id", "agentId")
    elif event in ("tool.check", "tool.judge"):
        pinned = ("tool", "input", "tool_use_id", "agentId", "approver", "isReadOnly")
        restored = pinned[2:]
    elif event in ("tool.call", "classic.PreToolUse"):
        pinned, restored = ("tool", "tool_use_id", "agentId"), ("tool_use_id", "agentId")
    else:
        return passed
    merged = {**{key: received[key] for key in restored if key in received}, **passed}
    for key in pinned:
        if merged.get(key) != received.get(key):
            raise ValueError(f"next() was given a changed `{key}`, which {event} pins")
    return merged


def answer_in(event: str, result: Json) -> Answer | None:
    """What a well-shaped result of a tool event says about the call. None is no opinion."""
    if event in ("tool.check", "tool.judge"):
        return Answer(result["decision"], result.get("reason", ""))
    if event == "classic.PermissionRequest":
        decision = result.get("decision") or {}
        behaviour = decision.get("behavior")
        return Answer(behaviour, str(decision.get("message", ""))) if behaviour in ("allow", "deny") else None
    if "deny" in result:
        return Answer("deny", result["deny"])
    if event != "classic.PreToolUse":
        return _ALLOWED
    if "ask" in result:
        return Answer("ask", result["ask"])
    return _ALLOWED if result.get("allow") is True else None
