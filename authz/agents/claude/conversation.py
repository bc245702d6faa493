"""One seat's messages, from its `hello` on. The live process and `lastword check` both answer with this."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import TYPE_CHECKING

from authz.agents.claude.authorizer import Authorizer
from authz.agents.claude.dependencies import Dependencies
from authz.agents.claude.state import SessionState
from chain.errors import InputError

if TYPE_CHECKING:
    from authz.agents.claude.messages import Hello, Message, Reply, Report


class Conversation:
    """`connect` gives the dependencies for the session that a `hello` describes."""

    def __init__(self, connect: Callable[[Hello], Dependencies]) -> None:
        self._connect = connect
        self.authorizer: Authorizer | None = None

    def reply_to(self, message: Message) -> Reply:
        """Never raises. What is not understood gets a `fault`, on which the seat denies."""
        try:
            self.authorizer = self.authorizer or self._start(message["hello"])
            reply = _reply(self.authorizer, message["reports"])
        except Exception as error:
            return fault(error)
        reply["n"] = message["n"]
        return reply

    def close(self) -> None:
        if self.authorizer:
            self.authorizer.close()

    def _start(self, hello: Hello) -> Authorizer:
        deps = self._connect(hello)
        return Authorizer(deps, SessionState(hello, deps))


def fault(error: Exception) -> Reply:
    cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
    return {"fault": cause[:300]}


def _reply(authorizer: Authorizer, reports: list[Report]) -> Reply:
    *earlier, question = reports
    ended = [report["call"] for report in earlier if report["kind"] == "close"]
    for report in earlier:
        # A call that has ended can only be logged, so a fault in its reports refuses no other.
        with suppress(Exception) if report.get("call") in ended else nullcontext():
            authorizer.hear(report)
    reply = authorizer.hear(question)
    reply.update(authorizer.state.updates())
    return reply
