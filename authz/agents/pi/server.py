"""The process that pi's extension starts. It takes its configuration's path, and answers each JSON line."""

import json
import os
import sys
import time
from contextlib import suppress

from authz.agents.judge import Judge, Request, Ruling, storable
from authz.agents.pi.tools import MAX_USD, call_of, other_readings
from chain.errors import InputError
from chain.trace import Call, Json

_UNKNOWN_SHAPE = "the message has no known shape"


class Conversation:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._open: dict[str, Ruling] = {}

    def answer(self, line: bytes) -> dict[str, Json]:
        """The extension takes a `fault` for a deny."""
        try:
            message = json.loads(line)
            return {"n": message["n"], **self._reply_to(message)}
        except Exception as error:
            return {"fault": str(error)}

    def close(self) -> None:
        for ruling in self._open.values():
            self._judge.end(ruling, "unknown")

    def _reply_to(self, message: Json) -> dict[str, Json]:
        judge = self._judge
        match message:
            case {"kind": "call" | "rewrite" as kind, "tool": str(tool), "input": dict(fields)} if tool:
                request = self._request(message, call_of(tool, fields))
                calls, sent = [request.call], message.get("sent")
                if isinstance(sent, dict) and sent != fields:
                    calls.append(call_of(tool, sent))
                agent = judge.policies.agent
                others = [other for call in calls for other in other_readings(call, agent, request.cwd)]
                ruling = judge.rule(request._replace(readings=[*calls[1:], *others]))
                if ruling.decision == "deny":
                    return {**_said(ruling), "notice": judge.end(ruling, "stopped")}
                if kind == "call":
                    self._open[ruling.request.id] = ruling
                return {**_said(ruling), "wantsOutput": judge.wants_output(ruling.request)}
            case {"kind": "end", "id": str(id), "outcome": "ran" | "stopped" | "declined" as outcome}:
                final = call_of(message["tool"], message["input"]) if "input" in message else None
                if not (opened := self._open.pop(id, None)):
                    return {}
                if isinstance(output := message.get("output"), str):
                    judge.learn(opened.request, output)
                return {"notice": judge.end(opened, outcome, final)}
            case {"kind": "spent", "meter": str(meter), "usd": int(usd) | float(usd)} if 0 <= usd < MAX_USD:
                session = self._request(message, Call("", {})).session
                if judge.policies.reads_spend:
                    session.charge(storable(meter), usd, time.time())
                return {}
            case {"kind": "request"}:
                ruling = judge.rule_on_spending(self._request(message, Call("turn.step", {})))
                if is_open := ruling.verdict.decision != "allow":
                    self._open[ruling.request.id] = ruling
                return {**_said(ruling), "isOpen": is_open, "isCapped": judge.policies.reads_spend}
        raise ValueError(_UNKNOWN_SHAPE)

    def _request(self, message: Json, call: Call) -> Request:
        """It also brings the policies up to date."""
        match {"parent": None, **message}:
            case {"id": str(id), "session": str(session), "cwd": str(cwd), "parent": str() | None as parent}:
                self._judge.refresh()
                state = self._judge.session(session, parent)
                return Request(call, id, state, cwd, message.get("canAsk") is True)
        raise ValueError(_UNKNOWN_SHAPE)


def _said(ruling: Ruling) -> dict[str, Json]:
    return {"decision": ruling.decision, "reason": ruling.reason}


def main(config_file: str) -> None:
    conversation = Conversation(judge := Judge(config_file, os.getcwd(), "pi"))
    # Loads the shell reader while the model is still thinking.
    judge.policies.votes(Call("Bash", {"command": "true"}))
    for line in sys.stdin.buffer:
        print(json.dumps(conversation.answer(line)), flush=True)
    conversation.close()


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            main(sys.argv[1])
        except InputError as error:
            sys.exit(str(error))
