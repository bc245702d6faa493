"""Answers Codex's hook, with an exit status and a message. It takes its configuration's path, Codex's
process id and the project. Run as a module it answers once.
"""

import sys
from collections.abc import Callable
from contextlib import suppress
from itertools import pairwise

from authz.agents.codex.adapter import GO_ON, STOP
from authz.agents.codex.forks import ancestors
from authz.agents.codex.subagents import Subagents
from authz.agents.codex.tools import call_of
from authz.agents.judge import Judge, Request
from authz.log.records import object_in
from authz.session import Session
from chain.errors import InputError
from chain.jsontext import lookup
from chain.tools import text_of
from chain.trace import Json

#: The text fields of each event. Those that may be left out are in `_OPTIONAL_FIELDS`.
_FIELDS = {
    "PreToolUse": ("session_id", "cwd", "tool_name", "tool_use_id"),
    **dict.fromkeys(("SubagentStart", "SubagentStop"), ("session_id", "agent_id")),
}
_OPTIONAL_FIELDS = ("agent_id", "agent_type", "model", "transcript_path")


class Hook:
    def __init__(self, config_file: str, process: str, project: str) -> None:
        self._judge, self._process = Judge(config_file, project, "codex"), process
        #: The calls that show secrets, each with its transcript and how far that has been read.
        self._awaited: dict[str, tuple[Request, str, int]] = {}
        self._parents: dict[str, str | None] = {}

    def answer(self, text: bytes) -> tuple[int, str]:
        try:
            return self._answer(_event_in(text))
        except Exception as error:
            return STOP, f"lastword: denied, because the authorizer could not decide ({error})."

    def _answer(self, e: Json) -> tuple[int, str]:
        judge = self._judge
        judge.refresh()
        session = self._session(e["session_id"], None if e["agent_id"] else e["transcript_path"])
        agents = Subagents(session, self._process) if judge.policies.judges("spawn") else None
        if (event := e["hook_event_name"]) != "PreToolUse":
            if agents:
                what = "started" if event == "SubagentStart" else "ended"
                agents.note(what, e["agent_id"], e["agent_type"], e["model"])
            return GO_ON, ""
        self._learn_outputs()
        call = call_of(e["tool_name"], e["tool_input"])._replace(agent=e["agent_id"] or None)
        request = Request(call, e["tool_use_id"], session, e["cwd"])
        if agents and call.tool == "Agent":
            call = call._replace(input={**call.input, "model": text_of(call, "model") or e["model"]})
            request = request._replace(call=call, subagents=agents.running())
        ruling = judge.rule(request)
        judge.end(ruling, "unknown" if ruling.decision == "allow" else "stopped")
        if ruling.decision != "allow":
            return STOP, ruling.reason
        if agents and call.tool == "Agent":
            agents.note("allowed", request.id, text_of(call, "subagent_type"), call.input["model"])
        elif agents and call.tool.endswith("close_agent"):
            agents.note("ended", str(call.input.get("target") or call.input.get("id")))
        if judge.wants_output(request) and (file := e["transcript_path"]):
            with suppress(OSError), open(file, "rb") as transcript:
                self._awaited[request.id] = request, file, transcript.seek(0, 2)
        return GO_ON, ""

    def _session(self, id: str, transcript: str | None) -> Session:
        """A fork shares its parent's state, even by way of forks that made no call."""
        if id not in self._parents:
            self._parents[id] = None
            for child, parent in reversed([*pairwise([id, *ancestors(transcript)])]):
                self._parents[child] = parent
                self._judge.session(child, parent)
        return self._judge.session(id, self._parents[id])

    def _learn_outputs(self) -> None:
        """A second hook, after each call, would double the cost. The transcript has the output by now."""
        for id, (request, file, start) in list(self._awaited.items()):
            del self._awaited[id]
            with suppress(OSError), open(file, "rb") as transcript:
                transcript.seek(start)
                items = (
                    lookup(object_in(line), "payload", "item") for line in transcript if id.encode() in line
                )
                if item := next((item for item in items if lookup(item, "id") == id), None):
                    self._judge.learn(request, str(item.get("aggregated_output", "")))
                elif self._judge.wants_output(request):
                    self._awaited[id] = request, file, start


def _event_in(text: bytes) -> dict[str, Json]:
    """With "" for each optional field that is left out. Raises ValueError."""
    event = object_in(text)
    if event is None or (required := _FIELDS.get(str(event.get("hook_event_name")))) is None:
        raise ValueError("Codex sent no known event")
    event |= {name: "" for name in _OPTIONAL_FIELDS if event.get(name) is None}
    for name in (*required, *_OPTIONAL_FIELDS):
        if not isinstance(event.get(name), str) or (name in required and not event[name]):
            raise ValueError(f"Codex's event has no `{name}`")
    return event


def answerer(config_file: str, process: str, project: str, _mode: str) -> Callable[[bytes], tuple[int, str]]:
    """The mode is an argument so that a new one gets a new process."""
    return Hook(config_file, process, project).answer


if __name__ == "__main__":
    try:
        status, message = answerer(*sys.argv[1:])(sys.stdin.buffer.read())
    except InputError as error:
        sys.exit(f"lastword: {error}.")
    print(message, file=sys.stderr)
    sys.exit(status)
