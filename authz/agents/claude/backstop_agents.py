"""Subagents as the backstop finds them. It hears of no start or end, so it reads their transcripts."""

import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from authz.log.records import object_in
from authz.policy.actions import SpawnAgent
from authz.session import Session

#: The set, in a session's state, of the calls that were allowed to start an agent.
_STARTS = "start"
#: How long an agent may take to write its first file, and how long one that runs may write nothing.
_SECONDS_TO_START = 10
_SECONDS_OF_SILENCE = 900
_TAIL = 2**18


def note_start(session: Session, call: str, agent: SpawnAgent) -> None:
    session.add(_STARTS, ["\n".join((str(time.time()), call, agent.type, agent.model))])


def running_agents(transcript: str, session: Session) -> Iterator[tuple[str, str]]:
    """The type and model of each. Raises StateError."""
    calls = set()
    for file in Path(transcript.removesuffix(".jsonl"), "subagents").rglob("agent-*.meta.json"):
        with suppress(OSError):
            about = object_in(file.read_bytes()) or {}
            calls.add(about.get("toolUseId"))
            if not about.get("finished") and _runs(file):
                yield str(about.get("agentType", "")), str(about.get("model", ""))
    for start in session.members(_STARTS):
        when, call, kind, model = start.split("\n", 3)
        if call not in calls and abs(time.time() - float(when)) < _SECONDS_TO_START:
            yield kind, model


def _runs(meta: Path) -> bool:
    file = meta.with_name(meta.name.replace(".meta.json", ".jsonl"))
    if not file.exists():
        return time.time() - meta.stat().st_mtime < _SECONDS_TO_START
    status = file.stat()
    with file.open("rb") as lines:
        lines.seek(max(0, status.st_size - _TAIL))
        messages = [line for line in map(object_in, lines) if line and isinstance(line.get("message"), dict)]
    has_ended = bool(messages) and messages[-1]["message"].get("stop_reason") == "end_turn"
    return not has_ended and time.time() - status.st_mtime < _SECONDS_OF_SILENCE
