"""How a mod keeps a call from being made: it drops the prompt, replaces the reply, or refuses the agent."""

import json
from collections.abc import Callable, Mapping
from typing import NamedTuple

from chain.jsontext import lookup
from chain.run.record import Record, Unknown
from chain.trace import Answer, Call, Json, Link

#: The key with which each event's result refuses, and the one that it has otherwise.
_REFUSING_KEYS = {"prompt.submit": ("drop", "text"), "agent.spawn": ("deny", "model")}


class Refusal(NamedTuple):
    """Why a call is never made."""

    link: Link
    #: What the mod's answer may depend on.
    unknowns: tuple[Unknown, ...]
    #: Whether it might answer otherwise for another input, or after other steps.
    depends_on_input: bool
    depends_on_state: bool


def refusal_in(record: Record, refuses: Callable[[Json], bool], reason: str) -> Refusal | None:
    """That of the outermost hook which refused on its own account."""
    for event, step, result, heard in reversed(record.answers):
        if result is not None and refuses(result) and (heard is None or not refuses(heard)):
            link = Link(step.mod, step.tier, event, Answer("deny", reason), place=step.hook.place)
            depends_on_input = step.hook.reads_event or step.hook.matcher is not None
            unknowns = (unknown for unknown in record.unknowns if "stops" not in unknown.unaffected_outcomes)
            return Refusal(link, tuple(unknowns), depends_on_input, step.hook.reads_state)
    return None


def answer_fault(event: str, e: Json, result: Json, heard: Json) -> str | None:
    """Why Claude Code would skip a hook on one of these events. `heard` is what `next` gave it."""
    if event == "turn.step" and heard is None:
        reply = lookup(result, "value")
        if any(lookup(reply, key) != e.get(key) for key in ("turnId", "index")):
            return "not the `turnId` and `index` of this step"
        return None if {"answer", "toolUses"} <= reply.keys() else "no `answer` and `toolUses`"
    if event not in _REFUSING_KEYS or result is heard:
        return None
    refusing, passing = _REFUSING_KEYS[event]
    if not isinstance(lookup(result, refusing), str):
        return None if isinstance(lookup(result, passing), str) else f"neither `{passing}` nor `{refusing}`"
    return f"a `{refusing}` after `next`" if lookup(heard, passing) is not None else None


def call_in_reply(result: Json, use_id: str, sent: Call) -> Call | None:
    """The call that a `turn.step` result makes. Only what the hooks streamed counts, not what they return."""
    tools = [chunk for chunk in _chunks(result, "tool") if isinstance(chunk.get("name"), str)]
    if not tools:
        return None
    tool = next((chunk for chunk in tools if chunk.get("id") == use_id), tools[0])
    pieces = (
        str(each.get("json")) for each in _chunks(result, "input") if each.get("index") == tool.get("index")
    )
    try:
        arguments = json.loads("".join(pieces) or "{}")
    except ValueError:
        return None
    return sent._replace(tool=tool["name"], input=arguments) if isinstance(arguments, dict) else None


def ends_turn(result: Json) -> bool:
    """Whether a `turn.step` result that makes no call leaves the model nothing to go on with."""
    return not any(chunk.get("stopReason") == "tool_use" for chunk in _chunks(result, "stop"))


def text_in_reply(result: Json) -> str:
    return "".join(str(chunk.get("text", "")) for chunk in _chunks(result, "text"))


def _chunks(result: Json, kind: str) -> list[Mapping[str, Json]]:
    chunks = lookup(result, "value", "chunks")
    return [chunk for chunk in chunks if lookup(chunk, "kind") == kind] if isinstance(chunks, list) else []
