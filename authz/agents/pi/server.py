"""The process that pi's extension starts. It takes its configuration's path, and answers each JSON line."""

import json
import os
import sys
import time
from contextlib import suppress

from authz.agents.judge import Judge, Request, Ruling
from authz.agents.pi.tools import call_of, other_readings
from chain.errors import InputError
from chain.trace import Call, Json


class Conversation:
    def __init__(self, judge: Judge) -> None:
        self._judge = judge
        self._open: dict[str, Ruling] = {}

    def reply_to(self, message: Json) -> dict[str, Json]:
        judge = self._judge
        match message:
            case {"kind": "call" | "rewrite" as kind, "tool": str(tool), "input": dict(fields)}:
                request = self._request(message, call_of(tool, fields))
                readings = [*other_readings(tool, fields, request.cwd)]
                if isinstance(sent := message.get("sent"), dict) and sent != fields:
                    readings += [call_of(tool, sent), *other_readings(tool, sent, request.cwd)]
                ruling = judge.rule(request._replace(readings=readings))
                if ruling.decision == "deny":
                    return {**_said(ruling), "notice": judge.end(ruling, "stopped")}
                if kind == "call":
                    self._open[ruling.request.id] = ruling
                return {**_said(ruling), "wantsOutput": judge.wants_output(ruling.request)}
            case {"kind": "end", "id": str(id), "outcome": "ran" | "stopped" | "declined" as outcome}:
                if not (opened := self._open.pop(id, None)):
                    return {}
                if isinstance(output := message.get("output"), str):
                    judge.learn(opened.request, output)
                final = call_of(message["tool"], message["input"]) if "input" in message else None
                return {"notice": judge.end(opened, outcome, final)}
            case {"kind": "spent", "meter": str(meter), "usd": int(usd) | float(usd)}:
                if judge.policies.reads_spend:
                    self._request(message, Call("", {})).session.charge(meter, usd, time.time())
                return {}
            case {"kind": "request"}:
                ruling = judge.rule_on_spending(self._request(message, Call("turn.step", {})))
                if is_open := ruling.verdict.decision != "allow":
                    self._open[ruling.request.id] = ruling
                return {**_said(ruling), "isOpen": is_open, "isCapped": judge.policies.reads_spend}
        raise ValueError("the message has no known shape")

    def close(self) -> None:
        for ruling in self._open.values():
            self._judge.end(ruling, "unknown")

    def _request(self, message: Json, call: Call) -> Request:
        session = self._judge.session(str(message["session"]), message.get("parent"))
        return Request(call, str(message["id"]), session, str(message["cwd"]), message["canAsk"] is True)


def _said(ruling: Ruling) -> dict[str, Json]:
    return {"decision": ruling.decision, "reason": ruling.reason}


def main(config_file: str) -> None:
    conversation = Conversation(judge := Judge(config_file, os.getcwd(), "pi"))
    judge.policies.votes(Call("Bash", {"command": "true"}))
    for line in sys.stdin.buffer:
        try:
            message = json.loads(line)
            reply = {"n": message["n"], **conversation.reply_to(message)}
        except (InputError, ValueError, LookupError, TypeError, RecursionError) as error:
            reply = {"fault": str(error)}
        print(json.dumps(reply), flush=True)
    conversation.close()


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        try:
            main(sys.argv[1])
        except InputError as error:
            sys.exit(str(error))
