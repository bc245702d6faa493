"""The authorizer's process. It takes the path of its configuration, and answers each JSON line with one.

The seat starts it and alone holds its pipes. It ends when they close.
"""

import json
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext, suppress
from functools import partial
from typing import BinaryIO

from authz.agents.claude.authorizer import Authorizer
from authz.agents.claude.deployment import Deployment
from authz.agents.claude.roster import read_in_place
from authz.agents.claude.state import SessionState
from authz.policy import CANARY_FILE
from chain.errors import InputError
from chain.trace import Call, Json

#: The seat starts each line with this; seat/channel.js says why.
_MARK = b"!"


class Conversation:
    """One seat's messages, from its `hello` on."""

    def __init__(self, deployment_in: Callable[[str], Deployment], hello: Json) -> None:
        self._deployment = deployment = deployment_in(hello["project"])
        config = deployment.config
        self._state = SessionState(hello["load"], hello.get("memory"), read_in_place, managed=config.managed)
        self._kept = self._state.kept()
        self.authorizer = Authorizer(deployment.dependencies(), self._state)

    def reply_to(self, reports: Json) -> Json:
        """Only the last report is a question. The others are news, or a replay after a restart."""
        if not isinstance(reports, list):
            raise ValueError("the reports are no list")
        *news, question = reports
        over = [report["call"] for report in news if report["kind"] == "close"]
        for report in news:
            # A call that has ended can only be logged, so a fault in its reports refuses no other.
            with suppress(Exception) if report.get("call") in over else nullcontext():
                self.authorizer.hear(report)
        reply = self.authorizer.hear(question)
        if failure := self._deployment.log.failure:
            self._state.tell_once("log", f"The decision log cannot be written: {failure}")
        if notices := self._state.take_notices():
            reply["notices"] = notices
        if (kept := self._state.kept()) != self._kept:
            reply["memory"] = self._kept = kept
        return {**reply, "screens": self.authorizer.screens}


def serve(lines: Iterable[bytes], replies: BinaryIO, deployment_in: Callable[[str], Deployment]) -> None:
    """Answer each line. What is not understood gets a `fault`, on which the seat denies."""
    conversation = None
    for line in lines:
        try:
            message = json.loads(line.removeprefix(_MARK))
            conversation = conversation or Conversation(deployment_in, message["hello"])
            reply = json.dumps(
                {"n": message["n"], **conversation.reply_to(message["reports"])}, allow_nan=False
            )
        except Exception as error:
            cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            reply = json.dumps({"fault": cause[:300]})
        replies.write(f"{reply}\n".encode())
        replies.flush()
    if conversation:
        conversation.authorizer.close()


def warm_up(config_file: str) -> None:
    """Load the shell reader and Cedar while the person is still typing. A fault shows at the first call."""
    call = Call("Bash", {"command": f"touch {CANARY_FILE}"})
    with suppress(InputError, OSError):
        Deployment(config_file, "/").policies.votes(lambda policies: policies.votes(call))


if __name__ == "__main__":
    with suppress(BrokenPipeError, KeyboardInterrupt):
        warm_up(sys.argv[1])
        serve(sys.stdin.buffer, sys.stdout.buffer, partial(Deployment, sys.argv[1]))
