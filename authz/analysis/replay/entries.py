"""The calls on one line of a transcript, a decision log or a list."""

import re
from collections.abc import Mapping
from functools import lru_cache, partial
from typing import NamedTuple

from authz.agents import CLAUDE, NAMES
from authz.agents.adapters import ADAPTERS
from authz.analysis.calls import bash, call_from
from authz.analysis.replay.inputs import Input, Piece, lines_of
from authz.log.records import FORMAT_KEY, Record, is_record, object_in
from authz.log.trimming import CUT
from authz.policy.times import parse_moment
from chain.errors import InputError, Place
from chain.jsontext import lookup
from chain.trace import Call, Json

_LAST_FIELDS = re.compile(rb',"sessionId":"[^"]*+","version":[^{}]*+\}\r?\n')


class Entry(NamedTuple):
    """A past call, and what its line says of where it was made."""

    call: Call
    session: str | None = None
    project: str | None = None
    cwd: str | None = None
    #: False if the log kept only a part of the input.
    whole: bool = True
    #: In seconds since 1970.
    time: float | None = None
    coding_agent: str = CLAUDE
    #: By which a later line of a transcript gives its result.
    use_id: str | None = None


def entries_in(line: bytes, file: Input) -> list[Entry] | None:
    """None if the line is damaged. Raises InputError if a newer lastword logged it."""
    if file.session and _is_whole_result(line):
        return []
    try:
        text = line.decode().removeprefix("\ufeff").rstrip("\r\n")
    except UnicodeDecodeError:
        return None
    if not text or text.isspace():
        return []
    if file.kind == "commands":
        return None if "\0" in text else [] if text.lstrip().startswith("#") else [Entry(bash(text))]
    if (value := object_in(text)) is None:
        return None
    place = Place(file.name)
    if FORMAT_KEY in value:
        return _calls_in_record(value) if is_record(value, place) else None
    if file.coding_agent != CLAUDE:
        return _calls_of_another_agent(value, file)
    try:
        if "tool" in value:
            return [Entry(call_from(value, place))]
        if value.get("type") == "progress":
            return _calls_in_progress(value, file, place)
        if "type" in value:
            return _calls_in_message(value, place) if value["type"] == "assistant" else []
    except InputError:
        return None
    return [Entry(bash(value["command"]))] if isinstance(value.get("command"), str) else None


def _is_whole_result(line: bytes) -> bool:
    """Tools' results are most of a transcript and hold no call, so they are not parsed.

    One that was cut off lacks its last fields, or has the next record joined to it.
    """
    return (
        line.find(b'"type":"user","message":{"role":"user"', 0, 1000) > 0
        and _LAST_FIELDS.search(line, len(line) - 400) is not None
        and b'"tool_use"' not in line
        and line.find(b'{"parentUuid":', 1) < 0
    )


def _calls_of_another_agent(line: dict[str, Json], file: Input) -> list[Entry] | None:
    try:
        calls = list(ADAPTERS[file.coding_agent].calls_in(line))
    except (ValueError, LookupError, TypeError, AttributeError):
        return None
    entry = partial(
        Entry, session=file.session, time=time_in(line, "timestamp"), coding_agent=file.coding_agent
    )
    return [entry(call._replace(agent=file.subagent), cwd=cwd) for call, cwd in calls]


def _calls_in_progress(line: dict[str, Json], file: Input, place: Place) -> list[Entry] | None:
    """The calls in a subagent's message, but for those that are replayed from its own transcript."""
    data = line.get("data")
    if not isinstance(data, dict) or not isinstance(inner := data.get("message"), dict):
        return []
    if inner.get("type") == "progress":  # A subagent's subagent.
        return _calls_in_progress({**line, "data": None, **inner}, file, place)
    if inner.get("type") != "assistant":
        return []
    agent = text_in(data, "agentId")
    own = next((each for each in file.subagents if each.path.stem == f"agent-{agent}"), None)
    message = {**line, "message": None, **inner, "agentId": agent}
    return _calls_in_message(message, place, _call_ids(own) if own else frozenset())


@lru_cache(maxsize=64)
def _call_ids(file: Input) -> frozenset[str]:
    lines = (object_in(line or b"") or {} for line, _ in lines_of(Piece(file, 0, file.size)))
    uses = (use for line in lines if line.get("type") == "assistant" for use in _tool_uses(line) or ())
    return frozenset(filter(None, (text_in(use, "id") for use in uses)))


def _tool_uses(line: dict[str, Json]) -> list[dict[str, Json]] | None:
    message = line.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    if not isinstance(content, list):
        return [] if isinstance(content, str) else None
    return [block for block in content if isinstance(block, dict) and block.get("type") == "tool_use"]


def _calls_in_message(
    line: dict[str, Json], place: Place, without: frozenset[str] = frozenset()
) -> list[Entry] | None:
    """The calls in one of the model's messages, but for those whose ids are in `without`."""
    if (uses := _tool_uses(line)) is None:
        return None
    uses = [use for use in uses if text_in(use, "id") not in without] if without else uses
    calls = (call_from({"tool": use.get("name"), "input": use.get("input")}, place) for use in uses)
    agent, session, cwd = text_in(line, "agentId"), text_in(line, "sessionId"), text_in(line, "cwd")
    time = time_in(line, "timestamp")
    return [
        Entry(Call(call.tool, call.input, agent), session, cwd=cwd, time=time, use_id=text_in(use, "id"))
        for call, use in zip(calls, uses, strict=True)
    ]


def results_in(line: bytes) -> list[tuple[str | None, Json]]:
    """The id and the content of each tool's result on a transcript's line."""
    content = lookup(object_in(line), "message", "content") if b'"tool_result"' in line else None
    blocks = (block for block in (content if isinstance(content, list) else ()) if isinstance(block, dict))
    return [(text_in(block, "tool_use_id"), block.get("content")) for block in blocks]


def _calls_in_record(record: Record) -> list[Entry]:
    if "." in record["tool"] and not record["tool"].startswith("mcp__"):  # A mod's load or `$` call.
        return []
    call = Call(record["tool"], record["input"], text_in(record, "agent"), text_in(record, "mod"))
    cut = any(item["kind"] == CUT and item["field"].startswith("input") for item in record["redacted"])
    return [
        Entry(
            call,
            text_in(record, "session"),
            text_in(record, "project"),
            text_in(record, "cwd"),
            not cut,
            time_in(record, "time"),
            agent if (agent := record.get("coding_agent")) in NAMES else CLAUDE,
        )
    ]


def time_in(value: Mapping[str, object], key: str) -> float | None:
    try:
        return parse_moment(text_in(value, key) or "")
    except InputError:
        return None


def text_in(value: Mapping[str, object], key: str) -> str | None:
    return text if isinstance(text := value.get(key), str) and text else None
